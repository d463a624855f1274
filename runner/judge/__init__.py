"""Judge flavours. A new one is a module, a line in `table`, and its grammar in `cell`."""
