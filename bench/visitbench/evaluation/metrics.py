"""The Metric type, and the scoring of predictions with it."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from visitbench.core.examples import Examples
from visitbench.core.names import Protocol
from visitbench.evaluation.choosing import bars
from visitbench.evaluation.ranking import Ranking, rank

Threshold = float | np.ndarray
"""One for all labels, or one for each."""


@dataclass(frozen=True, eq=False)
class Scored:
    """Some examples with a model's scores. Metrics share what is derived from them."""

    examples: Examples
    scores: np.ndarray
    threshold: Threshold
    protocol: Protocol
    among: np.ndarray | None = None
    """A mask of the labels that count, if not all do."""

    def within(self, among: np.ndarray) -> Scored:
        return replace(self, scores=self.scores * among, among=among)

    @cached_property
    def truth(self) -> np.ndarray:
        return self.examples.truth() if self.among is None else self.examples.truth() & self.among

    @cached_property
    def predicted(self) -> np.ndarray:
        return self.scores > np.asarray(self.threshold, np.float32)

    @cached_property
    def ranking(self) -> Ranking:
        return rank(self.truth, self.scores, self.among)

    @cached_property
    def possible(self) -> np.ndarray:
        """(examples, labels): false for a barred label."""
        possible = np.ones(self.scores.shape, bool)
        if bars(self.examples, self.protocol):
            possible = ~self.examples.seen.multi_hot(self.scores.shape[1])
        return possible if self.among is None else possible & self.among


class Score(NamedTuple):
    value: float
    n: int
    """How many examples it covers; for macro AUC, how many labels."""
    left_out: Sequence[float] = ()
    """Where intervals resample patients, the value without each group of them in turn."""


@dataclass(frozen=True)
class Metric:
    """Its function has two halves, so that examples can be scored in blocks and then grouped or resampled."""

    name: str
    title: str
    terms: Callable[[Scored], np.ndarray]
    """Something for each example, along the first axis."""
    finish: Callable[[np.ndarray], tuple[Any, Any]]
    """The value and `n`, from the terms of any examples. The value is NaN where it is not defined."""
    direction: int = 1
    """1 where higher is better, −1 where lower is, 0 where neither is."""
    group: str = ""
    """A heading that it shares with other columns, such as `Micro`."""
    kept: bool = True
    """Whether its scores may be cached. A user's function may depend on anything."""

    @property
    def full_title(self) -> str:
        return f"{self.group} {self.title}".strip()

    def score(self, terms: np.ndarray, folds: np.ndarray | None = None) -> Score | None:
        """`folds` gives each example's group of patients, to be left out in turn."""
        value, n = self.finish(terms) if len(terms) else (math.nan, 0)
        if math.isnan(value):
            return None
        others = [] if folds is None else [terms[folds != fold] for fold in np.unique(folds)]
        left_out = [float(self.finish(rest)[0]) if len(rest) else math.nan for rest in others]
        return Score(float(value), int(n), [float(value) if math.isnan(v) else v for v in left_out])


def terms_of(metrics: Iterable[Metric], blocks: Iterable[Scored]) -> dict[str, np.ndarray]:
    """Each metric's terms for all of the blocks' examples. Terms that metrics share are computed once."""
    functions = {metric.name: metric.terms for metric in metrics}
    parts: dict[Callable[[Scored], np.ndarray], list[np.ndarray]] = {
        terms: [] for terms in functions.values()
    }
    for block in blocks:
        for terms, found in parts.items():
            found.append(terms(block))
    joined = {terms: np.concatenate(found) for terms, found in parts.items()}
    return {name: joined[terms] for name, terms in functions.items()}


def mean(values: np.ndarray) -> tuple[float, int]:
    """Of those that are not NaN."""
    values = values[~np.isnan(values)]
    return (values.mean() if len(values) else math.nan), len(values)


def pooled(pairs: np.ndarray) -> tuple[float, int]:
    """The summed first column over the summed second; 0 if that is 0."""
    top, bottom = pairs.sum(axis=0)
    return (top / bottom if bottom else 0.0), len(pairs)


def side_by_side(scored: Scored) -> np.ndarray:
    """(examples, 2, labels): the truth and the scores, for a metric that needs them all at once."""
    return np.stack([scored.truth, scored.scores], axis=1, dtype=np.float32)
