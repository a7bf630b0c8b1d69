"""Bundles: a failure in one file, and its replay."""
