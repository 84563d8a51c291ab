"""The ARCI paper's metrics (its Eqs. 28-33)."""

import numpy as np

from visitbench.evaluation.ranking import (
    all_hit,
    average_precision,
    average_precision_as_published,
    ndcg,
    rank,
)
from visitbench.evaluation.score import Score, mean_of, ratio
from visitbench.evaluation.thresholds import overlap

RANKS = (1, 3, 5)


def prauc(truth: np.ndarray, scores: np.ndarray) -> float:
    return float(average_precision(rank(truth, scores)).mean())


def prauc_as_published(truth: np.ndarray, scores: np.ndarray) -> float:
    return float(average_precision_as_published(rank(truth, scores)).mean())


def ddi_rate(predicted: np.ndarray, interactions: np.ndarray) -> float:
    """Interacting pairs over all predicted pairs, pooled over examples; 0 if there are no pairs."""
    chosen = predicted.astype(np.float32)
    interacting = ((chosen @ interactions.astype(np.float32)) * chosen).sum(dtype=np.float64)
    sizes = predicted.sum(axis=1)
    return float(ratio(interacting, (sizes * (sizes - 1)).sum()))


def metrics(
    truth: np.ndarray, scores: np.ndarray, threshold: float, interactions: np.ndarray | None = None
) -> dict[str, Score]:
    ranking, predicted = rank(truth, scores), scores > threshold
    found: dict[str, Score] = {}
    for k in RANKS:
        enough = ranking.sizes >= k
        for name, values in ((f"hit@{k}", all_hit(ranking, k)), (f"ndcg@{k}", ndcg(ranking, k))):
            found |= mean_of(name, values[enough]) | (mean_of(f"{name}_all", values) if k > 1 else {})
    f1, jaccard = overlap(truth, predicted)
    found |= mean_of("prauc", average_precision(ranking)) | mean_of("f1", f1) | mean_of("jaccard", jaccard)
    found |= mean_of("set_size", predicted.sum(axis=1))
    if interactions is not None:
        found["ddi"] = Score(ddi_rate(predicted, interactions), len(truth))
        found["ddi_truth"] = Score(ddi_rate(truth, interactions), len(truth))
    return found
