"""Keeps the configured feeds reading."""
