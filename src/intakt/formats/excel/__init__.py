"""xlsx and xls."""
