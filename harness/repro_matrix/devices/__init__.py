"""What hardware a cell gets, and how that is verified from inside."""
