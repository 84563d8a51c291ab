"""Scores within groups. A group of too few test patients is never scored, so nothing can show it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from visitbench.core.limits import SMALLEST_GROUP
from visitbench.core.words import unique
from visitbench.evaluation.grouping import Group, Grouping
from visitbench.evaluation.metrics import Metric, Score, terms_of
from visitbench.evaluation.objectives import OBJECTIVES
from visitbench.results.cache import recalled
from visitbench.results.entries import Entry
from visitbench.results.scores import CohortScores, folds_of


class GroupRow(NamedTuple):
    cohort: str
    model: str
    split: int
    attribute: str
    group: str
    metric: str
    value: float
    n: int


Place = tuple[str, str]
"""An attribute, and one of its groups."""


@dataclass(frozen=True)
class GroupScores:
    patients: Mapping[Place, Mapping[int, int]]
    """Each group's test patients, in the splits where it has enough."""
    suppressed: int
    """How many groups have test patients, and too few in every split."""
    scores: Mapping[tuple[str, Place, str], Mapping[int, Score]]
    """By model, group and metric, then by split."""


def _score(
    entry: Entry, groups: Mapping[Place, Group], metrics: Sequence[Metric], resampled: bool
) -> dict[str, list[Score | None]]:
    """For each metric, each group's score."""
    folds = folds_of(entry.examples("test").patients) if resampled else None
    whole = terms_of(metrics, entry.tested())
    found: dict[str, list[Score | None]] = {metric.name: [] for metric in metrics}
    for group in groups.values():
        terms = whole
        if labels := group.labels:
            terms = terms_of(metrics, (block.within(labels(block.examples)) for block in entry.tested()))
        for metric in metrics:
            own_folds = None if folds is None else folds[group.examples]
            found[metric.name].append(metric.score(terms[metric.name][group.examples], own_folds))
    return found


def _recalled(
    scores: CohortScores, entry: Entry, groups: Mapping[Place, Group], names: Sequence[str]
) -> dict[str, list[Score | None]]:
    def compute(missing: list[str]) -> dict[str, list[Score | None]]:
        metrics = [scores.metrics[name] for name in missing]
        return _score(entry, groups, metrics, scores.cohort.design.resamples_patients)

    kept = [name for name in names if scores.metrics[name].kept]
    deciding = [
        entry.key,
        entry.cohort_digest,
        scores.settings.groups,
        scores.cohort.design.resamples_patients,
    ]
    found = recalled(entry.store, f"{__name__}:score_groups", deciding, kept, compute)
    if uncached := [name for name in names if name not in kept]:
        found |= compute(uncached)
    return found


@lru_cache(maxsize=16)
def score_groups(scores: CohortScores) -> GroupScores:
    """With the metrics that were asked for, and the main ones."""
    cohort = scores.data
    names = unique([*scores.picked, *OBJECTIVES[scores.schema.objective].headline])
    groupings = list(filter(None, (Grouping.parse(text).on(cohort) for text in scores.settings.groups)))
    if not groupings:
        return GroupScores({}, 0, {})
    patients: dict[Place, dict[int, int]] = {}
    scored: dict[tuple[str, Place, str], dict[int, Score]] = {}
    tested = set()
    for number in range(scores.cohort.splits):
        split, groups = scores.split(number), {}
        for grouping in groupings:
            for group in grouping.groups(cohort, split):
                place = grouping.name, group.name
                sizes = patients.setdefault(place, {})
                if size := len(np.unique(cohort.examples.patients[split.test][group.examples])):
                    tested.add(place)
                if size >= SMALLEST_GROUP:
                    groups[place], sizes[number] = group, size
        for model, entries in scores.entries.items():
            found = _recalled(scores, entries[number], groups, names) if number in entries else {}
            for metric, of_groups in found.items():
                for place, score in zip(groups, of_groups, strict=True):
                    if score:
                        scored.setdefault((model, place, metric), {})[number] = Score(*score)
    shown = {place: sizes for place, sizes in patients.items() if sizes}
    return GroupScores(shown, len(tested) - len(shown), scored)


def group_rows(scores: Sequence[CohortScores]) -> Iterator[GroupRow]:
    for cohort in scores:
        for (model, place, metric), by_split in score_groups(cohort).scores.items():
            for split, score in by_split.items():
                yield GroupRow(cohort.cohort.name, model, split, *place, metric, score.value, score.n)
