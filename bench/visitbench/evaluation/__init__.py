"""Splitters, objectives, metrics, intervals and paired tests: pure functions."""
