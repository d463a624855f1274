"""An agent CLI that cellrun knows only from a `harness` block in cellrun.kdl."""
