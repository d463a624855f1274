"""Runs one after another: their journal, budget and guards. Start reading at `scheduler`."""
