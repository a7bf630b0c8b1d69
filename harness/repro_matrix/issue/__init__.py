"""Reads a bug report, reproduces it, and finds the release to blame."""
