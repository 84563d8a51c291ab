"""Suites, searches, and which trials are missing."""
