"""Past runs, and what is new since them."""
