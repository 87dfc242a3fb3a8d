"""The producer of a replica's writes."""
