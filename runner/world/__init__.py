"""Building, storing and restoring `$CATALOG`, and the environment that goes with it."""
