"""What is kept on disk: its size, its budget, and the removal of what is stale or abandoned."""
