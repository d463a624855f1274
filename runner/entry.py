"""Starts one of the runner's own programs: `python -I -S entry.py MODULE [ARGS...]`.

`-I` keeps a cell's PYTHON* variables and working directory out of our imports, and `-S` saves the
time of `site`. A program that needs a library calls `runner.system.python.enable_libraries`.
"""

import os
import sys

if __name__ == "__main__":
    sys.path.append(os.path.dirname(os.path.dirname(os.path.abspath(__file__))))
    sys.exit(__import__(sys.argv[1], fromlist=["main"]).main(sys.argv[2:]))
