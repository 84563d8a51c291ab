"""What is kept, its keys and its migrations."""
