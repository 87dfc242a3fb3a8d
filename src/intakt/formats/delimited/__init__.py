"""CSV, TSV and aligned text."""
