"""Producers that compute datasets from others: steps and pipelines."""
