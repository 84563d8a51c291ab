"""A run's test scores: derived from its entries, kept in the cache, and averaged over splits."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from visitbench.core.code import code_digest
from visitbench.core.fingerprints import digest_of
from visitbench.core.schema import Schema
from visitbench.evaluation.choosing import bars
from visitbench.evaluation.intervals import Interval, Sample, mean_interval
from visitbench.evaluation.metrics import Metric, Score, terms_of
from visitbench.evaluation.objectives import OBJECTIVES
from visitbench.results.entries import Entry, entries_of
from visitbench.results.runs import Results
from visitbench.store.cohorts import read_cohort
from visitbench.store.records import CohortRecord
from visitbench.store.sealed import read_sealed, write_sealed

_FOLDS = 20


class ScoreRow(NamedTuple):
    cohort: str
    model: str
    split: int
    metric: str
    value: float
    n: int


class SummaryRow(NamedTuple):
    cohort: str
    model: str
    metric: str
    mean: float
    ci_low: float | None
    ci_high: float | None
    splits: int


class EntryScores(NamedTuple):
    scores: dict[str, Score]
    """By metric, for those that are defined."""
    thresholds: tuple[float, float]
    """The lowest and the highest."""


def standard_metrics(schema: Schema) -> list[Metric]:
    return OBJECTIVES[schema.objective].standard(schema)


def folds_of(patients: np.ndarray) -> np.ndarray:
    """Each example's group of patients, for the jackknife. They are drawn alike for every model and seed."""
    distinct, numbers = np.unique(patients, return_inverse=True)
    return (np.random.default_rng(0).permutation(len(distinct)) % _FOLDS)[numbers]


def score_entry(entry: Entry, metrics: Sequence[Metric], resampled: bool = False) -> EntryScores:
    """Each metric is computed once for each version of its code."""
    version = code_digest("visitbench.results.scores:score_entry")
    path = entry.store.cache / "scores" / f"{digest_of([entry.key, version, resampled])}.json"
    thresholds, known = json.loads(read_sealed(path) or "[null, {}]")
    if missing := [metric for metric in metrics if metric.name + metric.version not in known]:
        terms = terms_of(missing, entry.tested())
        folds = folds_of(entry.examples("test").patients) if resampled else None
        known |= {metric.name + metric.version: metric.score(terms[metric.name], folds) for metric in missing}
        thresholds = float(np.min(entry.threshold)), float(np.max(entry.threshold))
        with suppress(OSError):  # A folder that may only be read can still be scored.
            write_sealed(path, json.dumps([thresholds, known]))
    found = {metric.name: known[metric.name + metric.version] for metric in metrics}
    return EntryScores({name: Score(*score) for name, score in found.items() if score}, thresholds)


@dataclass(frozen=True, eq=False)
class CohortScores:
    """All of one cohort's entries, scored."""

    results: Results
    cohort: CohortRecord
    metrics: Mapping[str, Metric]
    entries: Mapping[str, Mapping[int, Entry]]
    """By model and split, as is `scored`."""
    scored: Mapping[str, Mapping[int, EntryScores]]
    corrected: bool
    """Whether intervals allow for the overlap between splits. Tests always do."""

    @property
    def schema(self) -> Schema:
        return read_cohort(self.results.store, self.cohort.summary.digest).schema

    @property
    def bars(self) -> bool:
        return bars(
            read_cohort(self.results.store, self.cohort.summary.digest).examples, self.results.run.scoring
        )

    def of(self, model: str, metric: str) -> dict[int, Score]:
        """By split."""
        found = self.scored.get(model, {}).items()
        return {split: entry.scores[metric] for split, entry in found if metric in entry.scores}

    def sample(self, score: Score) -> Sample:
        return (
            np.array([score.value, *score.left_out]) if self.cohort.design.resamples_patients else score.value
        )

    def samples(self, model: str, metric: str) -> dict[int, Sample]:
        return {split: self.sample(score) for split, score in self.of(model, metric).items()}

    def interval(self, samples: Sequence[Sample]) -> Interval:
        return mean_interval(samples, self.cohort.design.overlap if self.corrected else 0)

    def score_rows(self) -> Iterator[ScoreRow]:
        for model, by_split in self.scored.items():
            for split, entry in by_split.items():
                for metric, score in entry.scores.items():
                    yield ScoreRow(self.cohort.name, model, split, metric, score.value, score.n)

    def summary_rows(self) -> Iterator[SummaryRow]:
        for model in self.scored:
            for metric in self.metrics:
                if samples := self.samples(model, metric):
                    found = self.interval(list(samples.values()))
                    yield SummaryRow(
                        self.cohort.name, model, metric, found.mean, found.low, found.high, found.splits
                    )


def score_run(results: Results, corrected: bool = True) -> list[CohortScores]:
    found = []
    for cohort in results.run.cohorts:
        metrics = standard_metrics(read_cohort(results.store, cohort.summary.digest).schema)
        entries, resampled = (
            entries_of(results, cohort),
            cohort.design.resamples_patients or bool(cohort.design.names),
        )
        scored = {
            model: {split: score_entry(entry, metrics, resampled) for split, entry in by_split.items()}
            for model, by_split in entries.items()
        }
        found.append(CohortScores(results, cohort, {m.name: m for m in metrics}, entries, scored, corrected))
    return found


def score_rows(scores: Sequence[CohortScores]) -> list[ScoreRow]:
    return [row for cohort in scores for row in cohort.score_rows()]


def summary_rows(scores: Sequence[CohortScores]) -> list[SummaryRow]:
    return [row for cohort in scores for row in cohort.summary_rows()]
