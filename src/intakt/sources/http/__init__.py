"""A download or a paged API."""
