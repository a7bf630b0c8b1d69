"""From what the user asked for, through a lock, to a place where checks can run."""
