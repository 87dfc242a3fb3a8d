"""Reads deliveries into records: the producer behind `load` and every feed."""
