"""REPRO_HOME: its folders, its file locks, and what is evicted from it."""
