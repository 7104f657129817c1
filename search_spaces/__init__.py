"""What to try: architectures, spaces and recipes. Imports neither torch nor Ray."""
