"""Metrics of predicted sets, each a mean over examples. They include the ARCI paper's Eqs. 28-33."""

import re

import numpy as np

from visitbench.core.schema import Schema
from visitbench.evaluation import ranking
from visitbench.evaluation.metrics import Metric, Scored, mean, pooled
from visitbench.evaluation.thresholds import overlap


def _prauc(scored: Scored) -> np.ndarray:
    if scored.protocol == "clean":
        return ranking.average_precision(scored.ranking)
    return ranking.average_precision_as_published(scored.ranking)


def _pairs(chosen: np.ndarray, schema: Schema) -> np.ndarray:
    """(examples, 2): the ordered pairs of chosen labels that interact, and all of them."""
    sets, sizes = chosen.astype(np.float32), chosen.sum(axis=1)
    interacting = (sets @ schema.interaction_matrix().astype(np.float32) * sets).sum(axis=1, dtype=np.float64)
    return np.column_stack([interacting, sizes * (sizes - 1)])


METRICS = (
    Metric("prauc", "PRAUC", _prauc, mean),
    Metric("f1", "F1", lambda scored: overlap(scored.truth, scored.predicted)[0], mean),
    Metric("jaccard", "Jaccard", lambda scored: overlap(scored.truth, scored.predicted)[1], mean),
    Metric("set_size", "Set size", lambda scored: scored.predicted.sum(axis=1), mean, direction=0),
)
INTERACTIONS = (
    Metric(
        "ddi", "DDI", lambda scored: _pairs(scored.predicted, scored.examples.schema), pooled, direction=-1
    ),
    Metric(
        "ddi_truth",
        "True DDI",
        lambda scored: _pairs(scored.truth, scored.examples.schema),
        pooled,
        direction=0,
    ),
)

_AT_K = {
    "hit": ("Hit", ranking.all_hit),
    "ndcg": ("NDCG", ranking.ndcg),
    "recall": ("Recall", lambda found, k: ranking.found_in_top(found, k) / np.maximum(found.sizes, 1)),
    "precision": ("Precision", lambda found, k: ranking.found_in_top(found, k) / k),
}


def at_k(name: str) -> Metric | None:
    """Such as `recall@10`. Without `_all`, Hit and NDCG leave out examples with under K true labels."""
    if not (match := re.fullmatch(r"(hit|ndcg|recall|precision)@([1-9]\d{0,3})(_all)?", name)):
        return None
    (title, function), k = _AT_K[match[1]], int(match[2])
    fewest = k if match[1] in ("hit", "ndcg") and not match[3] else 0

    def terms(scored: Scored) -> np.ndarray:
        return np.where(scored.ranking.sizes >= fewest, function(scored.ranking, k), np.nan)

    return Metric(name, f"{title}@{k}", terms, mean)
