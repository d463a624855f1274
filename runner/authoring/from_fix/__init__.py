"""`new --from-repo`: from a real fix to a cell."""
