"""What each table holds. Each function takes studies and gives tables of the one model."""
