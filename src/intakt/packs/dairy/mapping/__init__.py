"""Declarative mappings, which turn a table into canonical records. docs/reference/dairy-mappings.md describes them."""
