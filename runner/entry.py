"""Starts one of the runner's own programs: `python -I -S entry.py MODULE [ARGS...]`.

`-I` keeps a cell's PYTHON* variables and working directory out of our imports, and `-S` saves the
time of `site`. Scripts that users have installed name this file and the modules of `runner.tools`,
so none of those may move.
"""

import os
import sys

if __name__ == "__main__":
    prefix, version = os.path.dirname(os.path.dirname(sys.executable)), sys.version_info
    libraries = f"{prefix}/lib/python{version.major}.{version.minor}/site-packages"
    sys.path += [os.path.dirname(os.path.dirname(os.path.abspath(__file__))), libraries]
    # A virtual environment that borrows nothing has every library there, and needs no `site`.
    try:
        with open(f"{prefix}/pyvenv.cfg", "rb") as settings:
            complete = b"include-system-site-packages = false" in settings.read()
    except OSError:
        complete = False
    complete = complete and os.path.isdir(f"{libraries}/jiter")
    if not complete or sys.argv[1] in ("runner.cli", "runner.run.worker"):
        __import__("site").main()
    code = __import__(sys.argv[1], fromlist=["main"]).main(sys.argv[2:])
    if not code and sys.argv[1] in ("runner.cli", "runner.tools.st2", "runner.tools.pty"):
        sys.stdout.flush()
        os._exit(0)  # Taking the interpreter apart would be up to a tenth of their time.
    sys.exit(code)
