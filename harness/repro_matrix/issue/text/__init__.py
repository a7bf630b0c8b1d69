"""A bug report's text, turned into facts."""
