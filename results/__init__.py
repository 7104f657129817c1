"""What was found: the ledger, scores and fronts. Imports neither torch nor Ray."""
