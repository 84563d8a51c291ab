"""Metrics of each example's ranking of the labels. Tied scores never favour a label's position."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Ranking:
    """Each true label's place in its example, as the range of ranks that its tied scores share."""

    sizes: np.ndarray
    """(examples,): the number of true labels."""
    example: np.ndarray
    """(true labels,): whose label it is. The fields below have the same shape."""
    above: np.ndarray
    """Labels with a higher score."""
    through: np.ndarray
    """Labels with this score or a higher one."""
    true_above: np.ndarray
    true_through: np.ndarray

    def total(self, values: np.ndarray) -> np.ndarray:
        """Sum a value for each true label within its example."""
        return np.bincount(self.example, values, len(self.sizes))


def _counts(ordered: np.ndarray, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return ordered.searchsorted(keys, "left"), ordered.searchsorted(keys, "right")


def rank(truth: np.ndarray, scores: np.ndarray, among: np.ndarray | None = None) -> Ranking:
    """`scores` must not be negative. They are compared as 32-bit floats, as they are stored.

    Labels outside the mask `among` come after all others.
    """
    examples, labels = truth.shape
    # A float's bits order as the float does, so (example, falling score) fits one sortable integer.
    falling = np.uint32(2**31 - 1) - np.abs(scores, dtype=np.float32).view(np.uint32)
    if among is not None:
        falling = np.where(among, falling, np.uint32(2**31))
    starts = np.arange(examples, dtype=np.int64) << 32
    places = np.flatnonzero(truth)
    example = places // labels
    keys = np.sort(starts[example] + falling.ravel()[places])
    falling.sort(axis=1)
    above, through = _counts((starts[:, None] + falling).ravel(), keys)
    true_above, true_through = _counts(keys, keys)
    sizes = np.bincount(example, minlength=examples)
    first, first_true = example * labels, (np.cumsum(sizes) - sizes)[example]
    return Ranking(
        sizes, example, above - first, through - first, true_above - first_true, true_through - first_true
    )


def average_precision(ranking: Ranking) -> np.ndarray:
    """PRAUC of each example, averaged over all ways to break ties; 0 where nothing is true."""
    tied = ranking.through - ranking.above
    true_tied = ranking.true_through - ranking.true_above
    harmonic = np.concatenate([[0], np.cumsum(1 / np.arange(1, ranking.through.max(initial=0) + 1))])
    reciprocals = harmonic[ranking.through] - harmonic[ranking.above]
    # A true label takes each tied place equally often, and each tied label before it is true by this chance.
    chance = (true_tied - 1) / np.maximum(tied - 1, 1)
    precision = (ranking.true_above + 1) * reciprocals + chance * (tied - (ranking.above + 1) * reciprocals)
    return ranking.total(precision / tied) / np.maximum(ranking.sizes, 1)


def average_precision_as_published(ranking: Ranking) -> np.ndarray:
    """scikit-learn's, in which a true label takes the last of its tied places."""
    return ranking.total(ranking.true_through / ranking.through) / np.maximum(ranking.sizes, 1)


def ndcg(ranking: Ranking, k: int) -> np.ndarray:
    """NDCG@k of each example, with binary gains averaged over ties."""
    gain = np.concatenate([[0], np.cumsum(1 / np.log2(np.arange(k) + 2))])
    shared = gain[np.minimum(ranking.through, k)] - gain[np.minimum(ranking.above, k)]
    return ranking.total(shared / (ranking.through - ranking.above)) / gain[np.clip(ranking.sizes, 1, k)]


def all_hit(ranking: Ranking, k: int) -> np.ndarray:
    """ARCI's Hit@k of each example: whether all of the top k are true, averaged over ways to break ties."""
    at_edge = (ranking.above < k) & (ranking.through >= k) & (ranking.true_above == ranking.above)
    tied = ranking.through - ranking.above
    true_tied = ranking.true_through - ranking.true_above
    chance = at_edge / true_tied
    for draw in range(k):
        drawn = draw < k - ranking.above
        chance *= np.where(drawn, np.maximum(true_tied - draw, 0) / np.maximum(tied - draw, 1), 1)
    return ranking.total(chance)


def found_in_top(ranking: Ranking, k: int) -> np.ndarray:
    """How many of each example's true labels are in its top k, averaged over ways to break ties."""
    return ranking.total(np.clip((k - ranking.above) / (ranking.through - ranking.above), 0, 1))
