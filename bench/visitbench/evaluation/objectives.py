"""How predictions are thresholded and scored. `choosing` has how epochs and trials are chosen."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from visitbench.core.names import ObjectiveName, Protocol
from visitbench.core.schema import Schema
from visitbench.evaluation import calibration, label_metrics, set_metrics, thresholds
from visitbench.evaluation.metrics import Metric, Threshold
from visitbench.evaluation.own_metrics import own_metric


@dataclass(frozen=True)
class ThresholdRule:
    choose: Callable[[np.ndarray, np.ndarray], Threshold]
    """From the validation patients' truth and scores."""
    sentence: str


@dataclass(frozen=True)
class Objective:
    predicts: str
    headline: tuple[str, str, str]
    """The main metrics. The first is the one that chooses epochs and trials."""
    thresholds: Mapping[Protocol, ThresholdRule]
    standard: Callable[[Schema], list[Metric]]
    """The metrics that every run is scored with."""
    by_name: Callable[[str], Metric | None] = lambda name: None
    """Further ones, such as those at any K."""


_RANKED = (
    "hit@1 ndcg@1 hit@3 hit@3_all ndcg@3 ndcg@3_all hit@5 hit@5_all ndcg@5 ndcg@5_all "
    "recall@10 precision@10 recall@20 precision@20"
)


def _of_sets(schema: Schema) -> list[Metric]:
    ranked = filter(None, map(set_metrics.at_k, _RANKED.split()))
    safety = set_metrics.INTERACTIONS if schema.has("interactions") else ()
    return [*ranked, *set_metrics.METRICS, *safety, *calibration.METRICS]


_HALF = ThresholdRule(thresholds.half, "The decision threshold was 0.5.")

OBJECTIVES: Mapping[ObjectiveName, Objective] = {
    "sets": Objective(
        "sets of labels",
        ("prauc", "jaccard", "hit@1"),
        {
            "clean": ThresholdRule(
                thresholds.best_for_sets, "The decision threshold was the best by validation Jaccard."
            ),
            "published": ThresholdRule(
                thresholds.best_tenth, "The decision threshold was chosen from 0.1 to 0.9 by Jaccard."
            ),
        },
        _of_sets,
        set_metrics.at_k,
    ),
    "labels": Objective(
        "several labels",
        ("macro_auc", "micro_auc", "macro_f1"),
        {
            "clean": ThresholdRule(
                thresholds.best_for_each_label,
                "Each label's decision threshold was the best by validation F1.",
            ),
            "published": _HALF,
        },
        lambda schema: [
            *label_metrics.SEVERAL,
            *label_metrics.each_label(schema.labels),
            *calibration.METRICS,
        ],
    ),
    "binary": Objective(
        "one label",
        ("auroc", "auprc", "f1"),
        {
            "clean": ThresholdRule(
                thresholds.best_for_each_label, "The decision threshold was the best by validation F1."
            ),
            "published": _HALF,
        },
        lambda schema: [*label_metrics.ONE, *calibration.METRICS],
    ),
}


def find_metric(schema: Schema, name: str) -> Metric | None:
    """By its name in any letter case; None if it does not suit the cohort."""
    objective = OBJECTIVES[schema.objective]
    standard = {metric.name.lower(): metric for metric in objective.standard(schema)}
    if name.lower() in standard or name.lower().startswith("auc:"):
        return standard.get(name.lower())
    return own_metric(name) if ":" in name else objective.by_name(name.lower())
