"""One module for each command. It opens the session, and calls the stages in order."""
