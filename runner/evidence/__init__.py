"""What a run leaves: receipts, run folders, usage and its price."""
