"""What text tables and sheets share: headers, units, totals and footnotes."""
