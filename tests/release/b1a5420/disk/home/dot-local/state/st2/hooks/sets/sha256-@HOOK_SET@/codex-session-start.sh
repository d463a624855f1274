#!/bin/sh
exec @PYTHON@ -I -S @CHECKOUT@/runner/entry.py runner.tools.hook_scripts codex-session-start.sh "$@"
