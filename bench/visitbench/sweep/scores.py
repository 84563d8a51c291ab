"""A run's test scores, one for each split and averaged."""

from collections import defaultdict
from typing import NamedTuple

from visitbench.evaluation.intervals import mean_interval
from visitbench.sweep.predictions import read_scores
from visitbench.sweep.results import Results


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


def score_rows(results: Results) -> list[ScoreRow]:
    return [
        ScoreRow(cell.record.cohort, cell.record.model, cell.record.split, metric, *score)
        for cell in results.cells
        if (trial := cell.chosen)
        for metric, score in read_scores(results.store, trial).items()
    ]


def summary_rows(rows: list[ScoreRow], corrected: bool = True) -> list[SummaryRow]:
    values = defaultdict(list)
    for row in rows:
        values[row.cohort, row.model, row.metric].append(row.value)
    intervals = {key: mean_interval(found, corrected) for key, found in values.items()}
    return [SummaryRow(*key, at.mean, at.low, at.high, at.splits) for key, at in intervals.items()]
