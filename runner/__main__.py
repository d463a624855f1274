"""`python -m runner` is the `cellrun` command."""

import sys

from runner.cli import main

sys.exit(main())
