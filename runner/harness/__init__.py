"""The agent CLIs. A new one is a folder, with a `Harness` in it, and an entry in `table`."""
