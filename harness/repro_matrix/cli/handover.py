"""The commands that hand a failure to someone else: `export` and `replay`."""
