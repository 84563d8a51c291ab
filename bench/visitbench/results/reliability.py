"""How often labels are true at each level of a model's scores."""

from collections.abc import Iterable

import numpy as np

from visitbench.core.limits import SMALLEST_GROUP
from visitbench.evaluation.calibration import binned
from visitbench.results.cache import recalled_one
from visitbench.results.entries import Entry


def _bins(entry: Entry) -> list[list[float]]:
    """(3, bins), as `binned` has them. A bin that too few patients fall in is empty."""
    terms = np.concatenate([binned(block) for block in entry.tested()])
    patients = entry.examples("test").patients
    sizes = np.array([len(np.unique(patients[counts > 0])) for counts in terms[:, 0].T])
    return (terms.sum(axis=0) * (sizes >= SMALLEST_GROUP)).tolist()


def _recalled(entry: Entry) -> list[list[float]]:
    return recalled_one(entry.store, f"{__name__}:_bins", entry.key, lambda: _bins(entry))


def reliability(entries: Iterable[Entry]) -> tuple[np.ndarray, np.ndarray]:
    """The mean score and the share of true labels in each bin that has any, pooled over splits."""
    counts, scores, true = np.sum([_recalled(entry) for entry in entries], axis=0)
    return scores[counts > 0] / counts[counts > 0], true[counts > 0] / counts[counts > 0]
