"""A queue of runs: its estimate, its guards, and resuming it."""
