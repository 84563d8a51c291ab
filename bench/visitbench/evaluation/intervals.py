"""Means over splits, with 95% intervals and two-sided tests against zero."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtr, stdtrit

_ROUNDING = 1e-12

Sample = float | np.ndarray
"""One split's score. Where patients are resampled: the score, then its value without each group of them."""


@dataclass(frozen=True)
class Interval:
    mean: float
    error: float | None
    """The mean's standard error; None where nothing shows it."""
    freedom: float
    splits: int

    @property
    def half_width(self) -> float | None:
        return None if self.error is None else float(stdtrit(self.freedom, 0.975)) * self.error

    @property
    def low(self) -> float | None:
        return None if self.half_width is None else self.mean - self.half_width

    @property
    def high(self) -> float | None:
        return None if self.half_width is None else self.mean + self.half_width

    @property
    def p(self) -> float | None:
        """Of the t-test that the true mean is zero."""
        if self.error is None:
            return None
        if self.error < _ROUNDING:
            # Equal gaps are common on small test sets, and would give p = 0. The sign test stands in.
            return 1.0 if abs(self.mean) < _ROUNDING else 2.0 ** (1 - self.splits)
        return float(2 * stdtr(self.freedom, -abs(self.mean) / self.error))


def mean_interval(samples: Sequence[Sample], overlap: float = 0.0) -> Interval:
    """`overlap` is Nadeau and Bengio's allowance for the patients that repeated splits share.

    Where patients are resampled, the jackknife's variance is added to that between seeds.
    """
    table = np.array(samples, float).reshape(len(samples), -1)
    splits, groups = len(table), table.shape[1] - 1
    parts = []
    if splits > 1:
        parts.append((table[:, 0].var(ddof=1) * (1 / splits + overlap), splits - 1))
    if groups > 1:
        parts.append((table[:, 1:].mean(axis=0).var() * (groups - 1), groups - 1))
    mean = math.fsum(table[:, 0]) / splits
    variance = float(sum(part for part, _ in parts))
    if not parts:
        return Interval(mean, None, 0, splits)
    # Welch and Satterthwaite's degrees of freedom.
    shares = sum((part / variance) ** 2 / freedom for part, freedom in parts) if variance else 1.0
    return Interval(mean, math.sqrt(variance), round(1 / shares, 9), splits)
