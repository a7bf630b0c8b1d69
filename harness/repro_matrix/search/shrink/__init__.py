"""Cuts a failing script and its packages down to the least that still fails in the same way."""
