"""Finished runs, read from a workspace into the results that commands print."""
