"""How often the paired tests find a difference between models that are equally good.

Run as `python -m tests.evaluation.equal_models` for the figures in docs/reports.md.
"""

from typing import NamedTuple

import numpy as np

from visitbench.evaluation.comparisons import LEVEL, against, best_of, paired_p
from visitbench.evaluation.splits import TEST_SHARE

PATIENTS, FEATURES, MODELS = 300, 5, 10


class Rates(NamedTuple):
    pair: float
    """Of one comparison, named beforehand."""
    column: float
    """Of any mark in a column of `MODELS`, each tested against whichever came out best."""


def accuracies(splits: int, rng: np.random.Generator) -> np.ndarray:
    """(models, splits) on one new cohort: nearest-centroid classifiers, each with features of its own.

    All features are equally informative, so the models are equally good by symmetry.
    """
    classes = rng.choice([-1.0, 1.0], PATIENTS)
    features = rng.normal(size=(MODELS, PATIENTS, FEATURES)) + 0.3 * classes[:, None]
    tested = rng.permuted(np.tile(np.arange(PATIENTS), (splits, 1)), axis=1) < PATIENTS * TEST_SHARE
    directions = (~tested * classes) @ features
    right = (directions @ features.mT) * classes > 0
    return (right & tested).sum(axis=2) / tested.sum(axis=1)


def false_positive_rates(splits: int, cohorts: int, seed: int = 0) -> dict[str, Rates]:
    rng, found = np.random.default_rng(seed), {"plain": [], "corrected": []}
    for _ in range(cohorts):
        models = {model: dict(enumerate(row)) for model, row in enumerate(accuracies(splits, rng).tolist())}
        best = best_of(models)
        others = {model: scores for model, scores in models.items() if model != best}
        for test, p_values in found.items():
            pair = paired_p(models[0], models[1], test == "corrected")
            p_values.append((pair, min(against(models[best], others, test == "corrected").values())))
    return {test: Rates(*np.mean(np.less(p_values, LEVEL), axis=0)) for test, p_values in found.items()}


if __name__ == "__main__":
    for splits in (2, 5, 7, 20):
        for test, rates in false_positive_rates(splits, cohorts=5000).items():
            print(f"{splits:2} splits, {test:9} test: one pair {rates.pair:.1%}, a column {rates.column:.1%}")
