"""Observes checks in cells, and judges what was seen."""
