"""What a pipeline's run computes and writes."""
