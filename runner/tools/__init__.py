"""The `st2` and `pty` commands, the hook scripts and the launchers: all that cells call.

The verbs that agents use all day load no library, not even `argparse`. Models learn these tools
from `--help` and from error text, so both are part of the interface.
"""
