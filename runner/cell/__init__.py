"""Cells as frozen types: reading them, refusing broken ones, and finding them in a corpus."""
