"""A trial's stored test predictions, and the scores derived from them."""

import json
import zipfile
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path

import numpy as np

from visitbench.core.cohort import Cohort
from visitbench.core.errors import InputError
from visitbench.evaluation.score import Score
from visitbench.evaluation.tasks import evaluate
from visitbench.sweep.code import code_digest
from visitbench.sweep.records import Trial
from visitbench.sweep.sealed import read_sealed, write_sealed
from visitbench.sweep.store import Store


@dataclass(frozen=True)
class Predictions:
    rows: np.ndarray
    """The test examples' rows in the cohort."""
    scores: np.ndarray
    """(rows, labels)"""


def write_predictions(folder: Path, predictions: Predictions, arrays: dict[str, np.ndarray]) -> None:
    np.savez(folder / "predictions.npz", rows=predictions.rows, scores=predictions.scores)
    if arrays:
        np.savez(folder / "arrays.npz", allow_pickle=False, **arrays)


def read_predictions(store: Store, trial: Trial) -> Predictions:
    return Predictions(**_read(store, trial, "predictions.npz"))


def read_arrays(store: Store, trial: Trial) -> dict[str, np.ndarray]:
    """What the model offered for figures."""
    return _read(store, trial, "arrays.npz") if "arrays.npz" in trial.files else {}


def _read(store: Store, trial: Trial, name: str) -> dict[str, np.ndarray]:
    try:
        with np.load(store.folder(trial.spec.key) / name) as archive:
            return dict(archive)
    except (zipfile.BadZipFile, ValueError, EOFError):
        store.discard(trial.spec.key)
        raise InputError("A stored trial was damaged. Repeat `bench run` to train it again.") from None


@lru_cache(maxsize=8)
def read_cohort(store: Store, digest: str) -> Cohort:
    try:
        return Cohort.load(store.cohorts / digest)
    except (OSError, ValueError):
        raise InputError("A stored cohort is missing or damaged. Repeat `bench run` to rebuild it.") from None


@cache
def _metrics_version() -> str:
    return code_digest("visitbench.evaluation.tasks:evaluate")


def read_scores(store: Store, trial: Trial) -> dict[str, Score]:
    """Test scores, computed once for each version of the metrics."""
    path = store.folder(trial.spec.key) / f"scores-{_metrics_version()}.json"
    if (text := read_sealed(path)) is not None:
        return {metric: Score(*score) for metric, score in json.loads(text).items()}
    predictions = read_predictions(store, trial)
    examples = read_cohort(store, trial.spec.cohort).examples.take(predictions.rows)
    scores = evaluate(examples, predictions.scores, trial.threshold, trial.spec.protocol)
    write_sealed(path, json.dumps(scores))
    return scores
