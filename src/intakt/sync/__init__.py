"""Uploads from clients, and pulls from cloud vendors."""
