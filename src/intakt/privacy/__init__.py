"""Keeps masked values and forgotten subjects out of the archive, and takes them out of what is stored."""
