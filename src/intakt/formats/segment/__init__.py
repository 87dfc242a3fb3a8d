"""The files in which a broker's messages are archived."""
