"""A bug report, run: its verdict, and the release to blame."""
