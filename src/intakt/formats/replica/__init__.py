"""What a replica delivers: whole tables or their changes, as COPY text."""
