"""From an architecture to a network: build it, fold it, count it and time it."""
