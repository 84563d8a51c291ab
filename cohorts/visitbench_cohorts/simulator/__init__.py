"""Invented patients, written as MIMIC-III files with invented reference tables beside them."""

from visitbench_cohorts.simulator.files import simulate

__all__ = ["simulate"]
