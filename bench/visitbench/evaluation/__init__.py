"""Splits, metrics, thresholds, intervals and paired tests: pure functions."""
