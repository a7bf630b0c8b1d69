"""Results as text, files and JSON."""
