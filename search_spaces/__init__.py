"""What to try: candidates, spaces, grids and recipes. Imports neither torch nor Ray."""
