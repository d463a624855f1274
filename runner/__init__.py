"""cellrun runs evals of agent teams.

Packages import only downwards, and those on one row do not import each other:

    cli
    tools
    authoring | debug
    report
    probe | compare
    schedule
    check
    run | daemon
    judge | rehearsal | ding
    world | evidence
    cell
    harness | terminal
    provider | bus
    spec
    sandbox | git
    util

import-linter holds this rule, and refuses any circle among the modules of a package. No
`__init__.py` imports anything: agents start `st2` and `pty` hundreds of times a run.
"""

__version__ = "0.1.0"
