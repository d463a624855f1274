"""Runs with a known right answer, which test a cell's judges. See docs/probes.md."""
