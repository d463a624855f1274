"""cellrun runs evals of agent teams.

Packages import only downwards, and those on one row do not import each other:

    cli
    tools
    overnight | authoring
    check
    report
    probe
    fleet
    run
    judge | rehearsal | ding
    world | evidence
    cell | harness | terminal
    bus
    spec
    system

import-linter holds this rule (see pyproject.toml). No `__init__.py` imports anything that its
package's quickest command would not need: agents start `st2` and `pty` hundreds of times a run.
"""

__version__ = "0.1.0"
