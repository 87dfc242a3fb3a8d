"""Fetches a pipeline's sources, starts its runs and lists them."""
