"""Areas under curves, for labels that are each judged across examples."""

import numpy as np


def auc(truth: np.ndarray, scores: np.ndarray) -> float:
    """The chance that a positive outscores a negative, a tie counting half; NaN without both."""
    positives, negatives = scores[truth], np.sort(scores[~truth])
    if not (len(positives) and len(negatives)):
        return float("nan")
    beaten = negatives.searchsorted(positives, "left") + negatives.searchsorted(positives, "right")
    return float(beaten.mean() / (2 * len(negatives)))


def label_aucs(truth: np.ndarray, scores: np.ndarray) -> np.ndarray:
    return np.array([auc(*columns) for columns in zip(truth.T, scores.T, strict=True)])
