"""One short file a use, joining the parts below."""
