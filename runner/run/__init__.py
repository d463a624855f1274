"""The supervisor: one cell in, one receipt out. Start reading at `supervisor`."""
