"""What `repro init` reads from a project, and the files that it writes there."""
