"""Jobs: their leases, retries and outcomes."""
