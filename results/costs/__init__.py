"""Limits on what a detector may cost, and its measured or predicted frame rate."""
