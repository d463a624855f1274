"""Waking a seat when it has mail."""
