"""What differs among databases: their declared types, their exact values, and what they tell of open transactions."""
