"""How a table is written. Each format keeps users' text as text."""
