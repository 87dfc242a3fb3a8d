"""Export, erasure, sweeping and joining archives."""
