"""Baselines and controls for disease risk from notes."""
