"""A whole database, kept in step: all its tables are consistent with each other at every write."""
