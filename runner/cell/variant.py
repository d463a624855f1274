"""A named change to cells: one arm of an experiment."""

BASE = "base"
"""The cell as it is written."""
