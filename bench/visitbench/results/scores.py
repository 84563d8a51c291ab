"""A run's test scores: derived from its entries, kept in the cache, and averaged over splits."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from visitbench.core.cohort import Cohort
from visitbench.core.schema import Schema
from visitbench.core.split import Split
from visitbench.core.words import unique
from visitbench.evaluation.choosing import bars
from visitbench.evaluation.intervals import Interval, Sample, mean_interval
from visitbench.evaluation.metrics import Metric, Score, terms_of
from visitbench.evaluation.objectives import OBJECTIVES, find_metric
from visitbench.results.cache import recalled
from visitbench.results.entries import Entry, entries_of
from visitbench.results.runs import Results
from visitbench.store.cohorts import read_cohort, read_split
from visitbench.store.records import CohortRecord, ReportSettings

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


def standard_metrics(schema: Schema) -> list[Metric]:
    return OBJECTIVES[schema.objective].standard(schema)


def folds_of(patients: np.ndarray) -> np.ndarray:
    """Each example's group of patients, for the jackknife. They are drawn alike for every model and seed."""
    distinct, numbers = np.unique(patients, return_inverse=True)
    return (np.random.default_rng(0).permutation(len(distinct)) % _FOLDS)[numbers]


def score_entry(entry: Entry, metrics: Sequence[Metric], resampled: bool = False) -> dict[str, Score]:
    """By metric, for those that are defined."""
    by_name = {metric.name: metric for metric in metrics}

    def compute(names: list[str]) -> dict[str, Score | None]:
        terms = terms_of([by_name[name] for name in names], entry.tested())
        folds = folds_of(entry.examples("test").patients) if resampled else None
        return {name: by_name[name].score(terms[name], folds) for name in names}

    kept = [metric.name for metric in metrics if metric.kept]
    found = recalled(entry.store, f"{__name__}:score_entry", [entry.key, resampled], kept, compute)
    if len(kept) < len(by_name):
        found |= compute([name for name in by_name if name not in kept])
    return {name: Score(*found[name]) for name in by_name if found[name]}


@dataclass(frozen=True, eq=False)
class CohortScores:
    """All of one cohort's entries, scored."""

    results: Results
    cohort: CohortRecord
    metrics: Mapping[str, Metric]
    entries: Mapping[str, Mapping[int, Entry]]
    """By model and split, as is `scored`."""
    scored: Mapping[str, Mapping[int, Mapping[str, Score]]]
    corrected: bool
    """Whether intervals allow for the overlap between splits. Tests always do."""
    settings: ReportSettings
    picked: Sequence[str]
    """The metrics that were asked for and suit this cohort."""

    @property
    def data(self) -> Cohort:
        return read_cohort(self.results.store, self.cohort.summary.digest)

    def split(self, number: int) -> Split:
        return read_split(self.results.store, self.cohort.rows[number])

    @property
    def schema(self) -> Schema:
        return self.data.schema

    @property
    def bars(self) -> bool:
        return bars(self.data.examples, self.results.run.scoring)

    def of(self, model: str, metric: str) -> dict[int, Score]:
        """By split."""
        found = self.scored.get(model, {}).items()
        return {split: scores[metric] for split, scores in found if metric in scores}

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
            for split, scores in by_split.items():
                for metric, score in scores.items():
                    yield ScoreRow(self.cohort.name, model, split, metric, score.value, score.n)

    def summary_rows(self) -> Iterator[SummaryRow]:
        for model in self.scored:
            for metric in self.metrics:
                if samples := self.samples(model, metric):
                    found = self.interval(list(samples.values()))
                    yield SummaryRow(
                        self.cohort.name, model, metric, found.mean, found.low, found.high, found.splits
                    )


def score_cohort(
    results: Results, cohort: CohortRecord, corrected: bool, settings: ReportSettings
) -> CohortScores:
    schema = read_cohort(results.store, cohort.summary.digest).schema
    design = cohort.design
    picked = [metric for name in settings.metrics if (metric := find_metric(schema, name))]
    metrics = {metric.name: metric for metric in (*standard_metrics(schema), *picked)}
    entries, resampled = entries_of(results, cohort), design.resampled
    scored = {
        model: {
            split: score_entry(entry, [*metrics.values()], resampled) for split, entry in by_split.items()
        }
        for model, by_split in entries.items()
    }
    return CohortScores(
        results, cohort, metrics, entries, scored, corrected, settings, unique(m.name for m in picked)
    )


def score_run(
    results: Results, corrected: bool = True, settings: ReportSettings | None = None
) -> list[CohortScores]:
    settings = settings or results.run.report
    return [score_cohort(results, cohort, corrected, settings) for cohort in results.run.cohorts]


def score_rows(scores: Sequence[CohortScores]) -> list[ScoreRow]:
    return [row for cohort in scores for row in cohort.score_rows()]


def summary_rows(scores: Sequence[CohortScores]) -> list[SummaryRow]:
    return [row for cohort in scores for row in cohort.summary_rows()]
