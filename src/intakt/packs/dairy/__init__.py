"""Vendor exports become canonical observations, events and periods. docs/reference/dairy.md describes the model."""
