"""A user's own table, or their folder of tables."""

from visitbench_cohorts.sources.own.reader import OwnReader

__all__ = ["OwnReader"]
