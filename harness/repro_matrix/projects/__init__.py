"""Reads what a project's files require, for `repro init` and for locking."""
