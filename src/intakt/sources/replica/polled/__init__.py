"""A replica that reads all its tables in one snapshot, and delivers how they differ from their datasets."""
