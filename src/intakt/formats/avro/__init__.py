"""Avro files and messages."""
