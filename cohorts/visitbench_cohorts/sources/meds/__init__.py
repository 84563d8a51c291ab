"""The Medical Event Data Standard."""

from visitbench_cohorts.sources.meds.reader import MedsReader

__all__ = ["MedsReader"]
