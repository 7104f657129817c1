"""What a network costs: counted, timed, or estimated before it trains."""
