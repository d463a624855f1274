"""Rules for cells. Each yields `SourceError`s, and is a line in `runner.check.table`."""
