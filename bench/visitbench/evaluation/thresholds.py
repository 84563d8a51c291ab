"""Decision thresholds, chosen on validation patients. A label is predicted if its score is above one."""

import numpy as np

from visitbench.core.ragged import row_blocks

HALF = 0.5
TENTHS = tuple(tenths / 10 for tenths in range(1, 10))


def ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    """0 where the denominator is."""
    return top / np.where(bottom == 0, 1, bottom)


def overlap(truth: np.ndarray, predicted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """F1 and Jaccard of each example. An empty prediction scores 0."""
    both, either = (
        mask.view(np.uint8).sum(axis=1, dtype=np.int32) for mask in (truth & predicted, truth | predicted)
    )
    return ratio(2 * both, both + either), ratio(both, either)


def best_tenth(truth: np.ndarray, scores: np.ndarray) -> float:
    """The ARCI paper's: that of 0.1 to 0.9 with the highest mean Jaccard, and the lowest of equals."""
    return max(TENTHS, key=lambda threshold: overlap(truth, scores > threshold)[1].mean())


def best_for_sets(truth: np.ndarray, scores: np.ndarray) -> float:
    """The threshold with the highest mean Jaccard, at any value; the highest of equals."""
    # Lowering a threshold only helps when it passes a true label, so their scores are the candidates.
    candidates = np.unique(scores[truth & (scores > 0)])
    if not len(candidates) or truth.all():
        return HALF
    gains = np.zeros(len(candidates) + 1)
    for rows in row_blocks(*truth.shape):
        falling, changes = _jaccard_changes(truth[rows], scores[rows])
        gains += np.bincount(candidates.searchsorted(falling, "right"), changes, len(gains))
    totals = np.cumsum(gains[:0:-1])
    return _just_below(candidates[::-1][totals.round(9).argmax()], scores)


def _jaccard_changes(truth: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each example's scores from the highest down, and what predicting one more adds to its Jaccard."""
    order = np.argsort(-scores, axis=1)
    hits = np.take_along_axis(truth, order, axis=1).cumsum(axis=1)
    jaccard = hits / (hits[:, -1:] + np.arange(1, truth.shape[1] + 1) - hits)
    return np.take_along_axis(scores, order, axis=1).ravel(), np.diff(jaccard, axis=1, prepend=0).ravel()


def half(truth: np.ndarray, scores: np.ndarray) -> float:
    """The DSLAM paper's."""
    return HALF


def best_for_each_label(truth: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """(labels,): the threshold with the highest F1, at any value; the highest of equals."""
    return np.array([_best_f1(*columns) for columns in zip(truth.T, scores.T, strict=True)], np.float32)


def _best_f1(truth: np.ndarray, scores: np.ndarray) -> float:
    candidates = np.unique(scores[truth & (scores > 0)])[::-1]
    if not len(candidates) or truth.all():
        return HALF
    hits, said = (len(among) - np.sort(among).searchsorted(candidates) for among in (scores[truth], scores))
    return _just_below(candidates[(hits / (said + truth.sum())).argmax()], scores)


def _just_below(lowest_predicted: float, scores: np.ndarray) -> float:
    """Halfway to the next score down, as a 32-bit float like the scores."""
    lower = scores.max(where=scores < lowest_predicted, initial=0)
    halfway = np.float32((float(lower) + float(lowest_predicted)) / 2)
    return float(halfway if halfway < lowest_predicted else lower)
