"""How often the paired tests find a difference between models that are equally good.

Run as `python -m tests.evaluation.equal_models` for the figures in docs/reports.md.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from visitbench.evaluation import label_metrics, set_metrics
from visitbench.evaluation.comparisons import LEVEL, against, best_of, paired_p
from visitbench.evaluation.intervals import mean_interval
from visitbench.evaluation.splitters import TEST_SHARE, RandomSplits
from visitbench.results.scores import folds_of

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


def fixed_test_coverage(seeds: int, patients: int, cohorts: int, seed: int = 0) -> tuple[float, float]:
    """How often an interval on one test set covers the true mean, and the true AUROC.

    Patients have one to six examples, which resemble each other, and each seed shifts a model a little.
    """
    rng, covered = np.random.default_rng(seed), []
    mean, auroc = set_metrics.METRICS[0], label_metrics.ONE[0]
    for _ in range(cohorts):
        owners = np.repeat(np.arange(patients), rng.integers(1, 7, patients))
        noise = (rng.normal(size=patients)[owners] + rng.normal(size=len(owners))) * 0.5**0.5
        truth, folds = (rng.random(patients) < 0.3)[owners], folds_of(owners)
        shifts = rng.normal(0, 0.05, seeds)
        means = [mean.score(ndtr(noise + shift), folds) for shift in shifts]
        both = (np.stack([truth, noise + truth * (1 + shift)], axis=1)[..., None] for shift in shifts)
        areas = [auroc.score(terms, folds) for terms in both]
        found = (mean_interval([np.array([s.value, *s.left_out]) for s in own]) for own in (means, areas))
        covered.append(
            [at.low <= true <= at.high for at, true in zip(found, (0.5, ndtr(0.5**0.5)), strict=True)]
        )
    return tuple(np.mean(covered, axis=0))


if __name__ == "__main__":
    for splits in (2, 5, 7, 20):
        for test, rates in null_rates(splits, cohorts=5000).items():
            print(
                f"{splits:2} splits, {test:9}:",
                *(f"{name} {rate:.1%}" for name, rate in rates._asdict().items()),
            )
    for seeds, patients in ((2, 100), (5, 100), (5, 1000)):
        mean, auroc = fixed_test_coverage(seeds, patients, cohorts=2000)
        print(
            f"{seeds} seeds on {patients} fixed test patients: a mean is covered {mean:.1%}, AUROC "
            f"{auroc:.1%}"
        )
