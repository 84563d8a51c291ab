"""Whether one model beats another on the same splits."""

from collections.abc import Iterable, Mapping
from itertools import combinations
from typing import TypeVar

from visitbench.evaluation.intervals import Sample, mean_interval

LEVEL = 0.05
Key = TypeVar("Key")
BySplit = Mapping[int, Sample]


def differences(first: BySplit, second: BySplit) -> list[Sample]:
    """`first` minus `second`, on the splits that both have."""
    return [first[split] - second[split] for split in sorted(first.keys() & second.keys())]


def lead(first: BySplit, second: BySplit) -> float | None:
    """The mean difference; None without a shared split."""
    gaps = differences(first, second)
    return mean_interval(gaps).mean if gaps else None


def paired_p(first: BySplit, second: BySplit, overlap: float) -> float | None:
    """The two-sided paired t-test. None where the shared splits give no standard error."""
    gaps = differences(first, second)
    return mean_interval(gaps, overlap).p if gaps else None


def holm(p_values: Mapping[Key, float]) -> dict[Key, float]:
    """Holm's step-down adjustment of a family of tests."""
    adjusted, highest = {}, 0.0
    for place, (key, p) in enumerate(sorted(p_values.items(), key=lambda item: item[1])):
        highest = max(highest, (len(p_values) - place) * p)
        adjusted[key] = min(highest, 1.0)
    return adjusted


def adjusted(
    models: Mapping[Key, BySplit], pairs: Iterable[tuple[Key, Key]], overlap: float
) -> dict[tuple[Key, Key], float]:
    """The p-value of each pair that can be tested, Holm-adjusted as one family."""
    tests = {(first, second): paired_p(models[first], models[second], overlap) for first, second in pairs}
    return holm({pair: p for pair, p in tests.items() if p is not None})


def against(best: Key, models: Mapping[Key, BySplit], overlap: float) -> dict[Key, float]:
    """Each other model's p-value against the best. Any could have been the best, so all pairs count."""
    others = [key for key in models if key != best]
    tests = adjusted(models, combinations([best, *others], 2), overlap)
    return {second: p for (first, second), p in tests.items() if first == best}


def best_of(models: Mapping[Key, BySplit], sign: int = 1) -> Key | None:
    """The highest mean, or the lowest for a `sign` of -1.

    Splits differ in difficulty, so a model takes the lead only on the splits that it shares with the leader.
    """
    leader = None
    for key in sorted((key for key in models if models[key]), key=lambda key: -len(models[key])):
        if leader is None or sign * (lead(models[key], models[leader]) or 0) > 0:
            leader = key
    return leader
