"""Which images train, which validate and which test."""
