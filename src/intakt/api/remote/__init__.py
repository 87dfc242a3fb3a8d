"""What a signed-in person may see and do through the server. Each function checks the person's grants."""
