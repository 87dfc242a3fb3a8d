"""Reads and checks `intakt.yaml`."""
