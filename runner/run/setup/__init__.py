"""Giving a run the results of its cell's `setup` steps."""
