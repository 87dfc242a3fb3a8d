"""Finds the records in which a feed's datasets differ from its source."""
