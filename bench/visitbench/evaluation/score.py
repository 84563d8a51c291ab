"""A metric's value on one split."""

from typing import NamedTuple

import numpy as np


class Score(NamedTuple):
    value: float
    n: int
    """How many examples it covers; for macro AUC, how many labels."""


def mean_of(name: str, values: np.ndarray) -> dict[str, Score]:
    """The mean under this name, or nothing where no example qualifies."""
    return {name: Score(float(values.mean()), len(values))} if len(values) else {}


def ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    """0 where the denominator is."""
    return top / np.where(bottom == 0, 1, bottom)
