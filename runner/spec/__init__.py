"""The languages that cells are written in: KDL, the shell, and agent declarations."""
