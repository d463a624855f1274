"""The `evidence/` folder that a corpus commits: the ledger, its receipts, and CATALOG.md."""
