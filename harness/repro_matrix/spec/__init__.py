"""What the user wrote: the matrix, cases and selectors."""
