"""Status, metrics and the health endpoint."""
