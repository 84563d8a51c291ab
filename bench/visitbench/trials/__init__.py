"""One trial, with no Ray."""
