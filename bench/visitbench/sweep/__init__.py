"""Suites, searches, the planner, one trial and the store."""
