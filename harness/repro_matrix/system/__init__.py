"""Child processes, threads, who owns them, and files that are written whole."""
