"""The workspace on disk: its records, its ledger and its files."""
