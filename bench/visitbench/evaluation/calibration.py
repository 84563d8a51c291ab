"""Whether scores can be read as probabilities. Barred labels are left out."""

import numpy as np

from visitbench.evaluation.metrics import Metric, Scored, pooled

BINS = 10


def _squared_errors(scored: Scored) -> np.ndarray:
    errors = np.square(scored.scores - scored.truth).sum(axis=1, dtype=np.float64, where=scored.possible)
    return np.column_stack([errors, scored.possible.sum(axis=1)])


def binned(scored: Scored) -> np.ndarray:
    """(examples, 3, bins): the count, summed scores and true labels in each of ten equal ranges of score."""
    possible, examples = scored.possible, len(scored.scores)
    # Most scores are in the lowest range, where plain sums are quicker than counting by bin.
    lowest = possible & (scored.scores < 1 / BINS)
    rows, labels = np.nonzero(possible & ~lowest)
    scores = scored.scores[rows, labels].astype(np.float64)
    cells = rows * BINS + np.minimum((scores * BINS).astype(int), BINS - 1)
    sums = np.empty((examples, 3, BINS))
    for place, values in enumerate((None, scores, scored.truth[rows, labels])):
        sums[:, place] = np.bincount(cells, values, examples * BINS).reshape(examples, BINS)
    sums[:, 0, 0] += lowest.sum(axis=1)
    sums[:, 1, 0] += (scored.scores * lowest).sum(axis=1, dtype=np.float64)
    sums[:, 2, 0] += (scored.truth & lowest).sum(axis=1)
    return sums


def _ece(bins: np.ndarray) -> tuple[float, int]:
    counts, scores, true = bins.sum(axis=0)
    return np.abs(scores - true).sum() / counts.sum(), len(bins)


METRICS = (
    Metric("brier", "Brier", _squared_errors, pooled, direction=-1),
    Metric("ece", "ECE", binned, _ece, direction=-1),
)
