"""Reads package indexes, resolves and locks an environment, and installs it into a folder."""
