"""Emulated CUDA devices: the C sources, their symbol table, and building them."""
