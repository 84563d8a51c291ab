"""Public tables: drug codes, interactions, molecules and diagnosis groups."""
