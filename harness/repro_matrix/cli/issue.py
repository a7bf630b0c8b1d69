"""`repro issue`."""
