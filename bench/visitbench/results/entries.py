"""Entries: the predictions that stand for one model on one split, wherever they came from."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import islice
from typing import Any

import numpy as np

from visitbench.core.code import code_digest
from visitbench.core.cohort import Cohort
from visitbench.core.examples import Examples
from visitbench.core.fingerprints import digest_of
from visitbench.core.names import Protocol
from visitbench.core.ragged import from_blocks
from visitbench.core.split import Split
from visitbench.evaluation.choosing import chosen_by
from visitbench.evaluation.ensembles import blend, greedy_weights
from visitbench.evaluation.metrics import Scored, Threshold
from visitbench.evaluation.objectives import OBJECTIVES
from visitbench.results.cache import recalled_one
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
    weights: Mapping[str, float] = field(default_factory=dict)
    """For an ensemble, each member's."""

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
        return from_blocks(
            self.predictions(side), len(getattr(self.split, side)), len(self.cohort.schema.labels)
        )

    @cached_property
    def threshold(self) -> Threshold:
        if self.fixed_threshold is not None:
            return self.fixed_threshold
        rule = OBJECTIVES[self.cohort.schema.objective].thresholds[self.protocol]

        def choose() -> Any:
            return np.asarray(rule.choose(self.examples("valid").truth(), self.scores("valid"))).tolist()

        return np.array(recalled_one(self.store, f"{__name__}:Entry", self.key, choose), np.float32)

    def tested(self) -> Iterator[Scored]:
        """The test examples with their scores, in blocks."""
        for examples, scores in zip(self.examples("test").blocks(), self.predictions("test"), strict=True):
            yield Scored(examples, scores, self.threshold, self.protocol)


def ensemble_of(members: Mapping[str, Entry]) -> Entry:
    """The weights are chosen on validation predictions alone: on two blocks of them, if there are more."""
    first, maker = next(iter(members.values())), f"{__name__}:ensemble_of"
    keys = [member.key for member in members.values()]

    def choose() -> list[float]:
        scores = [np.concatenate(list(islice(member.predictions("valid"), 2))) for member in members.values()]
        truth = first.examples("valid").take(np.arange(len(scores[0]))).truth()
        judge = chosen_by(first.cohort.schema.objective)
        return greedy_weights(scores, lambda mean: judge(truth, mean, first.protocol)).tolist()

    found = zip(members, recalled_one(first.store, maker, keys, choose), strict=True)
    weights = {name: weight for name, weight in found if weight}

    def predictions(side: Side) -> Iterator[np.ndarray]:
        for blocks in zip(*(members[name].predictions(side) for name in weights), strict=True):
            yield blend(blocks, list(weights.values()))

    seconds = sum(members[name].seconds for name in weights)
    key = digest_of([code_digest(maker), keys])
    return replace(first, key=key, predictions=predictions, seconds=seconds, weights=weights)


def entries_of(results: Results, cohort: CohortRecord) -> dict[str, dict[int, Entry]]:
    """Each model's entry for each split that it has finished. An ensemble waits for all of its members."""
    entries: dict[str, dict[int, Entry]] = {model.name: {} for model in cohort.models}
    searches = [search for search in results.searches if search.record.cohort == cohort.name]
    for search in searches:
        if trial := search.chosen:
            entry = Entry.of_trial(results.store, trial, cohort.summary.digest)
            entries[search.record.model][search.record.split] = entry
    trained = sorted(model.name for model in cohort.models if model.kind == "trained")
    ended = set(range(cohort.splits)) - {search.record.split for search in searches if not search.over}
    for name in (model.name for model in cohort.models if model.kind == "ensemble"):
        for split in sorted(ended):
            if members := {member: entries[member][split] for member in trained if split in entries[member]}:
                entries[name][split] = ensemble_of(members)
    return entries
