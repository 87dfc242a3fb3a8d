"""A table or query in another SQL database."""
