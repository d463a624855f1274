"""Processes, confinement, file watching and atomic writes: every OS-specific call."""
