"""How often the paired tests find a difference between models that are equally good.

Run as `python -m tests.evaluation.equal_models` for the figures in docs/reports.md.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from visitbench.evaluation.comparisons import LEVEL, against, best_of, paired_p
from visitbench.evaluation.intervals import mean_interval
from visitbench.evaluation.splitters import TEST_SHARE, RandomSplits

PATIENTS, FEATURES, MODELS = 300, 5, 10
_SIGNAL = 0.3


class Rates(NamedTuple):
    covered: float
    """Of the true accuracy, by a model's interval."""
    pair: float
    """Of one comparison, named beforehand."""
    column: float
    """Of any mark in a column of `MODELS`, each tested against whichever came out best."""


def accuracies(splits: int, rng: np.random.Generator) -> np.ndarray:
    """(models, splits) on one new cohort: nearest-centroid classifiers, each with features of its own.

    All features are equally informative, so the models are equally good by symmetry.
    """
    classes = rng.choice([-1.0, 1.0], PATIENTS)
    features = rng.normal(size=(MODELS, PATIENTS, FEATURES)) + _SIGNAL * classes[:, None]
    tested = rng.permuted(np.tile(np.arange(PATIENTS), (splits, 1)), axis=1) < PATIENTS * TEST_SHARE
    directions = (~tested * classes) @ features
    right = (directions @ features.mT) * classes > 0
    return (right & tested).sum(axis=2) / tested.sum(axis=1)


def expected_accuracy() -> float:
    """Of such a classifier on new patients: what an interval should cover."""
    trained = PATIENTS * (1 - TEST_SHARE)
    directions = np.random.default_rng(0).normal(_SIGNAL, trained**-0.5, (200_000, FEATURES))
    return ndtr(_SIGNAL * directions.sum(axis=1) / np.linalg.norm(directions, axis=1)).mean()


def null_rates(splits: int, cohorts: int, seed: int = 0) -> dict[str, Rates]:
    rng, found, true = np.random.default_rng(seed), {"plain": [], "corrected": []}, expected_accuracy()
    for _ in range(cohorts):
        models = {model: dict(enumerate(row)) for model, row in enumerate(accuracies(splits, rng).tolist())}
        for test, outcomes in found.items():
            overlap = RandomSplits().design.overlap if test == "corrected" else 0
            intervals = [mean_interval([*scores.values()], overlap) for scores in models.values()]
            pair = paired_p(models[0], models[1], overlap)
            column = min(against(best_of(models), models, overlap).values())
            outcomes.append(
                (np.mean([at.low <= true <= at.high for at in intervals]), pair < LEVEL, column < LEVEL)
            )
    return {test: Rates(*np.mean(outcomes, axis=0)) for test, outcomes in found.items()}


if __name__ == "__main__":
    for splits in (2, 5, 7, 20):
        for test, rates in null_rates(splits, cohorts=5000).items():
            print(
                f"{splits:2} splits, {test:9}:",
                *(f"{name} {rate:.1%}" for name, rate in rates._asdict().items()),
            )
