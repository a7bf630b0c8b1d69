"""repro-matrix. The command line, its files and its JSON are public; this Python is private."""
