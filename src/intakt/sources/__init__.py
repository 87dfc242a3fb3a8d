"""Where deliveries come from: a folder for each source."""
