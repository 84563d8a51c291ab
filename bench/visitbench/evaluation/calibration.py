"""Whether scores can be read as probabilities. Barred labels are left out."""

import numpy as np

from visitbench.evaluation.metrics import Metric, Scored, pooled

BINS = 10


def _squared_errors(scored: Scored) -> np.ndarray:
    errors = np.square(scored.scores - scored.truth).sum(axis=1, dtype=np.float64, where=scored.possible)
    return np.column_stack([errors, scored.possible.sum(axis=1)])


def binned(scored: Scored) -> np.ndarray:
    """(examples, 3, bins): the count, summed scores and true labels in each of ten equal ranges of score."""
    examples, scores = len(scored.scores), scored.scores.astype(np.float64)
    cells = np.arange(examples)[:, None] * BINS + np.minimum((scores * BINS).astype(int), BINS - 1)
    sums = [
        np.bincount(cells.ravel(), (values * scored.possible).ravel(), examples * BINS).reshape(
            examples, BINS
        )
        for values in (1, scores, scored.truth)
    ]
    return np.stack(sums, axis=1)


def _ece(bins: np.ndarray) -> tuple[float, int]:
    counts, scores, true = bins.sum(axis=0)
    return np.abs(scores - true).sum() / counts.sum(), len(bins)


METRICS = (
    Metric("brier", "Brier", _squared_errors, pooled, direction=-1),
    Metric("ece", "ECE", binned, _ece, direction=-1),
)
