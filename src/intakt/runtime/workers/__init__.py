"""Workers, and what wakes them and reports on them."""
