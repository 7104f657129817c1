"""One run: augment, step, evaluate. Nothing here knows of Ray or of the ledger."""
