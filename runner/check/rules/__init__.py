"""Each rule is a function that yields `SourceError`s, and a line in `runner.check.table`."""
