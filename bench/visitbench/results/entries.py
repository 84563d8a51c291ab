"""Entries: the predictions that stand for one model on one split, wherever they came from."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from visitbench.core.cohort import Cohort
from visitbench.core.examples import Examples
from visitbench.core.names import Protocol
from visitbench.core.split import Split
from visitbench.evaluation.metrics import Scored, Threshold
from visitbench.evaluation.objectives import OBJECTIVES
from visitbench.results.runs import Results
from visitbench.store.cohorts import read_cohort, read_examples, read_split
from visitbench.store.predictions import Side, read_predictions
from visitbench.store.records import CohortRecord, Trial
from visitbench.store.store import Store


@dataclass(frozen=True, eq=False)
class Entry:
    store: Store
    key: str
    """A digest of all that decides its predictions."""
    cohort_digest: str
    rows: str
    protocol: Protocol
    predictions: Callable[[Side], Iterator[np.ndarray]]
    """The validation or test scores, in blocks of rows."""
    seconds: float
    fixed_threshold: float | None = None
    """Where there are no validation predictions."""

    @classmethod
    def of_trial(cls, store: Store, trial: Trial, cohort_digest: str) -> Entry:
        predictions, spec = partial(read_predictions, store, trial), trial.spec
        return cls(
            store,
            trial.key,
            cohort_digest,
            spec.rows,
            spec.protocol,
            predictions,
            trial.seconds,
            trial.threshold,
        )

    @property
    def cohort(self) -> Cohort:
        return read_cohort(self.store, self.cohort_digest)

    @property
    def split(self) -> Split:
        return read_split(self.store, self.rows)

    def examples(self, side: Side) -> Examples:
        """With their targets, and without inputs."""
        return read_examples(self.store, self.cohort_digest, ()).take(getattr(self.split, side))

    def scores(self, side: Side) -> np.ndarray:
        return np.concatenate(list(self.predictions(side)))

    @cached_property
    def threshold(self) -> Threshold:
        if self.fixed_threshold is not None:
            return self.fixed_threshold
        rule = OBJECTIVES[self.cohort.schema.objective].thresholds[self.protocol]
        return rule.choose(self.examples("valid").truth(), self.scores("valid"))

    def tested(self) -> Iterator[Scored]:
        """The test examples with their scores, in blocks."""
        for examples, scores in zip(self.examples("test").blocks(), self.predictions("test"), strict=True):
            yield Scored(examples, scores, self.threshold, self.protocol)


def entries_of(results: Results, cohort: CohortRecord) -> dict[str, dict[int, Entry]]:
    """Each model's entry for each split that it has finished."""
    entries: dict[str, dict[int, Entry]] = {model.name: {} for model in cohort.models}
    for search in results.searches:
        if search.record.cohort == cohort.name and (trial := search.chosen):
            entries[search.record.model][search.record.split] = Entry.of_trial(
                results.store, trial, cohort.summary.digest
            )
    return entries
