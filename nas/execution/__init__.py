"""From the runs that are wanted to rows in the ledger."""
