"""One module for each command. Those that need torch import it only when they run."""
