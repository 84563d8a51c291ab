"""Whether one model beats another on repeated splits of the same patients."""

import math
from collections.abc import Iterable, Mapping
from itertools import combinations
from typing import TypeVar

from scipy.special import stdtr

from visitbench.evaluation.intervals import standard_error

LEVEL = 0.05
_ROUNDING = 1e-12
Key = TypeVar("Key")
BySplit = Mapping[int, float]


def differences(first: BySplit, second: BySplit) -> list[float]:
    """`first` minus `second`, on the splits that both have."""
    return [first[split] - second[split] for split in sorted(first.keys() & second.keys())]


def paired_p(first: BySplit, second: BySplit, corrected: bool = True) -> float | None:
    """The two-sided paired t-test, with Nadeau and Bengio's variance. None without two shared splits."""
    gaps = differences(first, second)
    if len(gaps) < 2:
        return None
    mean, error = math.fsum(gaps) / len(gaps), standard_error(gaps, corrected)
    if error < _ROUNDING:
        # Equal gaps are common on small test sets, and would give p = 0. The sign test stands in.
        return 1.0 if abs(mean) < _ROUNDING else 2.0 ** (1 - len(gaps))
    return float(2 * stdtr(len(gaps) - 1, -abs(mean) / error))


def holm(p_values: Mapping[Key, float]) -> dict[Key, float]:
    """Holm's step-down adjustment of a family of tests."""
    adjusted, highest = {}, 0.0
    for place, (key, p) in enumerate(sorted(p_values.items(), key=lambda item: item[1])):
        highest = max(highest, (len(p_values) - place) * p)
        adjusted[key] = min(highest, 1.0)
    return adjusted


def adjusted(
    models: Mapping[Key, BySplit], pairs: Iterable[tuple[Key, Key]], corrected: bool = True
) -> dict[tuple[Key, Key], float]:
    """The p-value of each pair that can be tested, Holm-adjusted as one family."""
    tests = {(first, second): paired_p(models[first], models[second], corrected) for first, second in pairs}
    return holm({pair: p for pair, p in tests.items() if p is not None})


def against(best: Key, models: Mapping[Key, BySplit], corrected: bool = True) -> dict[Key, float]:
    """Each other model's p-value against the best. Any could have been the best, so all pairs count."""
    others = [key for key in models if key != best]
    tests = adjusted(models, combinations([best, *others], 2), corrected)
    return {second: p for (first, second), p in tests.items() if first == best}


def best_of(models: Mapping[Key, BySplit], sign: int = 1) -> Key | None:
    """The highest mean, or the lowest for a `sign` of -1.

    Splits differ in difficulty, so a model takes the lead only on the splits that it shares with the leader.
    """
    leader = None
    for key in sorted((key for key in models if models[key]), key=lambda key: -len(models[key])):
        if leader is None or sign * math.fsum(differences(models[key], models[leader])) > 0:
            leader = key
    return leader
