"""Baselines and controls for next-visit prescriptions."""
