"""Environments without NVIDIA's GPU libraries, for cells that have no real GPU."""
