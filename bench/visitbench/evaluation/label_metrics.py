"""Metrics that pool each label over examples. They include the DSLAM paper's Eqs. 18-21."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from visitbench.evaluation.areas import auc, label_aucs
from visitbench.evaluation.metrics import Metric, Scored, mean, side_by_side
from visitbench.evaluation.ranking import average_precision, rank
from visitbench.evaluation.thresholds import ratio

_RATES: dict[str, Callable[..., np.ndarray]] = {
    "precision": lambda hits, said, true: ratio(hits, said),
    "recall": lambda hits, said, true: ratio(hits, true),
    "f1": lambda hits, said, true: ratio(2 * hits, said + true),
}


def _decisions(scored: Scored) -> np.ndarray:
    """(examples, 3, labels): hits, predictions and the truth."""
    return np.stack([scored.truth & scored.predicted, scored.predicted, scored.truth], axis=1)


def _rate(name: str, group: str, decisions: np.ndarray) -> tuple[float, int]:
    counts = decisions.sum(axis=(0, 2) if group == "Micro" else 0)
    return _RATES[name](*counts).mean(), len(decisions)


def _harmonic_f1(decisions: np.ndarray) -> tuple[float, int]:
    precision, recall = (_rate(name, "Macro", decisions)[0] for name in ("precision", "recall"))
    return (2 * precision * recall / (precision + recall) if precision else 0.0), len(decisions)


def _auc(labels: int | slice, both: np.ndarray) -> tuple[float, int]:
    return auc(both[:, 0, labels].ravel() > 0, both[:, 1, labels].ravel()), len(both)


def _macro_auc(both: np.ndarray) -> tuple[float, int]:
    return mean(label_aucs(both[:, 0] > 0, both[:, 1]))


def _auprc(both: np.ndarray) -> tuple[float, int]:
    truth, scores = both[:, 0].T > 0, both[:, 1].T
    return (average_precision(rank(truth, scores))[0] if truth.any() else math.nan), len(both)


def _rates(group: str) -> list[Metric]:
    return [
        Metric(
            f"{group.lower()}_{name}", name.capitalize(), _decisions, partial(_rate, name, group), group=group
        )
        for name in _RATES
    ]


_MICRO_AUC = Metric("micro_auc", "AUC", side_by_side, partial(_auc, slice(None)), group="Micro")
SEVERAL = (
    *_rates("Micro"),
    _MICRO_AUC,
    *_rates("Macro"),
    Metric("macro_f1_harmonic", "F1 (harm.)", _decisions, _harmonic_f1, group="Macro"),
    Metric("macro_auc", "AUC", side_by_side, _macro_auc, group="Macro"),
)
ONE = (
    replace(_MICRO_AUC, name="auroc", title="AUROC", group=""),
    Metric("auprc", "AUPRC", side_by_side, _auprc),
    *(replace(metric, name=metric.name.removeprefix("micro_"), group="") for metric in _rates("Micro")),
)


def each_label(labels: Sequence[str]) -> list[Metric]:
    return [
        Metric(f"auc:{label}", f"AUC of {label}", side_by_side, partial(_auc, at))
        for at, label in enumerate(labels)
    ]
