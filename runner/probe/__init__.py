"""Runs with a known right answer, which test a cell's judges. See docs/reference/probes.md."""
