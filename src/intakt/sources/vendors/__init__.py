"""Cloud vendors' APIs, which a pack's puller reads for one farm at a time."""
