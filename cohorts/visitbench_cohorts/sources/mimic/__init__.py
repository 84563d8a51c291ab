"""MIMIC-III, and MIMIC-IV with MIMIC-IV-Note."""

from visitbench_cohorts.sources.mimic.reader import MimicReader

__all__ = ["MimicReader"]
