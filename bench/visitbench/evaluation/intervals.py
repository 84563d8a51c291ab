"""Means over splits, with 95% Student intervals."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

from scipy.special import stdtrit

from visitbench.evaluation.splits import TEST_SHARE


@dataclass(frozen=True)
class Interval:
    mean: float
    half_width: float | None
    """None for a single split."""
    splits: int

    @property
    def low(self) -> float | None:
        return None if self.half_width is None else self.mean - self.half_width

    @property
    def high(self) -> float | None:
        return None if self.half_width is None else self.mean + self.half_width


def standard_error(values: Sequence[float], corrected: bool) -> float:
    """Of the mean. Nadeau and Bengio's correction allows for the patients that repeated splits share."""
    count, mean = len(values), math.fsum(values) / len(values)
    variance = math.fsum((value - mean) ** 2 for value in values) / (count - 1)
    return math.sqrt(variance * (1 / count + corrected * TEST_SHARE / (1 - TEST_SHARE)))


@cache
def _quantile(splits: int) -> float:
    return float(stdtrit(splits - 1, 0.975))


def mean_interval(values: Sequence[float], corrected: bool = False) -> Interval:
    count = len(values)
    half_width = _quantile(count) * standard_error(values, corrected) if count > 1 else None
    return Interval(math.fsum(values) / count, half_width, count)
