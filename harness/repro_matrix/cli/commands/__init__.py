"""One module for each command, named after it. Only the one that was typed is imported."""
