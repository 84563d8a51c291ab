"""The model contract, as checks on a cohort with a planted signal."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from typing import Any

import numpy as np

from visitbench.contract import planted
from visitbench.contract.fitting import Fitted, fit, quick_settings
from visitbench.contract.verdicts import ContractError, Verdict
from visitbench.core.cohort import Cohort
from visitbench.core.model import Model, checked_predict, create
from visitbench.core.names import NOTES
from visitbench.planning.serving import objectives_of, readable_by

_TOLERANCE = 1e-4
_LEARNED = {"sets": 0.5, "labels": 0.8, "binary": 0.8}
"""Chance is about 0.17 PRAUC and 0.5 macro AUC; the signal allows 1."""


@dataclass(frozen=True)
class Subject:
    model_class: type[Model]
    settings: Mapping[str, Any]
    folder: Path

    @cached_property
    def cohort(self) -> Cohort:
        if NOTES in readable_by(self.model_class):
            return planted.notes()
        return planted.coded(objectives_of(self.model_class)[0], repeats="repeats" in self.model_class.needs)

    @cached_property
    def fitted(self) -> Fitted:
        return fit(self.model_class, self.cohort, self.folder, self.settings)


def _same(first: np.ndarray, second: np.ndarray, problem: str, tolerance: float = _TOLERANCE) -> None:
    gap = np.abs(first - second).max()
    if not gap <= tolerance:
        raise ContractError(f"Scores move by {gap:.2g} {problem}.")


def _shape_and_range(subject: Subject) -> None:
    checked_predict(subject.fitted.model, subject.fitted.test)


def _repeatable(subject: Subject) -> None:
    fitted = subject.fitted
    _same(fitted.scores, checked_predict(fitted.model, fitted.test), "between two calls of predict", 0)
    short = {**subject.settings, **({"epochs": 1} if quick_settings(subject.model_class) else {})}
    first, second = (
        fit(subject.model_class, subject.cohort, Path(mkdtemp(dir=subject.folder)), short).scores
        for _ in range(2)
    )
    _same(first, second, "between two fits with one seed", 0)


def _independent(subject: Subject) -> None:
    model, test, scores = subject.fitted.model, subject.fitted.test, subject.fitted.scores
    by_length = np.argsort(test.history.lengths, kind="stable")
    for row in by_length[np.linspace(0, len(test) - 1, 8).astype(int)]:
        alone = checked_predict(model, test.take(np.array([row])))
        _same(scores[[row]], alone, "when an example is scored alone, without batch mates or padding")
    shuffled = np.random.default_rng(0).permutation(len(test))
    _same(scores[shuffled], checked_predict(model, test.take(shuffled)), "when examples change places")


def _blind(subject: Subject) -> None:
    model, test, scores = subject.fitted.model, subject.fitted.test, subject.fitted.scores
    _same(scores, np.asarray(model.predict(test)), "when the examples carry their targets")
    early = np.flatnonzero(test.history.lengths <= 2)
    visits = np.arange(test.history.values.max() + 1)
    later = np.setdiff1d(visits, test.history.take(early).values)
    visits[later] = np.random.default_rng(0).permutation(later)
    codes = {name: rows.take(visits) for name, rows in test.codes.items()}
    changed = replace(
        test,
        times=test.times[visits],
        codes=codes,
        notes=test.notes.take(visits) if len(test.notes) else test.notes,
    )
    _same(scores[early], checked_predict(model, changed)[early], "when a patient's later visits change")


def _saved(subject: Subject) -> None:
    fitted, folder = subject.fitted, Path(mkdtemp(dir=subject.folder))
    fitted.model.save(folder)
    loaded = create(subject.model_class, fitted.model.config, fitted.model.schema, seed=1)
    loaded.load(folder, replace(fitted.context, cache=Path(mkdtemp(dir=subject.folder))))
    _same(fitted.scores, checked_predict(loaded, fitted.test), "after save and load")


def _learns(subject: Subject) -> None:
    score, needed = subject.fitted.score, _LEARNED[subject.cohort.schema.objective]
    if score < needed:
        raise ContractError(
            f"It scores {score:.2f} on a planted signal, and needs {needed}. "
            "If it only learns slowly, try --set epochs=N or --set lr=X."
        )


CHECKS: Mapping[str, Callable[[Subject], None]] = {
    "gives probabilities of the right shape": _shape_and_range,
    "repeats from a seed": _repeatable,
    "ignores batch mates and padding": _independent,
    "is blind to targets and later visits": _blind,
    "saves and loads": _saved,
    "learns a planted signal": _learns,
}


def check_model(model_class: type[Model], settings: Mapping[str, Any] = {}) -> Iterator[Verdict]:
    """Run each check in turn. If the model cannot train and predict at all, only that is reported."""
    with TemporaryDirectory() as folder:
        subject = Subject(model_class, settings, Path(folder))
        for name, check in CHECKS.items():
            if check is _learns and model_class.fixed_rule:
                continue
            yield (verdict := Verdict.of(name, partial(check, subject)))
            if verdict.problem and check is _shape_and_range:
                return
