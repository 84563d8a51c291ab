"""The DSLAM paper's metrics (its Eqs. 18-21), pooled over visits."""

from collections.abc import Sequence

import numpy as np

from visitbench.evaluation.score import Score, mean_of, ratio


def auc(truth: np.ndarray, scores: np.ndarray) -> float:
    """The chance that a positive outscores a negative, a tie counting half; NaN without both."""
    positives, negatives = scores[truth], np.sort(scores[~truth])
    if not (len(positives) and len(negatives)):
        return float("nan")
    beaten = negatives.searchsorted(positives, "left") + negatives.searchsorted(positives, "right")
    return float(beaten.mean() / (2 * len(negatives)))


def label_aucs(truth: np.ndarray, scores: np.ndarray) -> np.ndarray:
    return np.array([auc(*columns) for columns in zip(truth.T, scores.T, strict=True)])


def macro_auc(truth: np.ndarray, scores: np.ndarray) -> float:
    """For choosing epochs and trials. Where no label has both classes, 1 - the Brier score stands in."""
    aucs = label_aucs(truth, scores)
    return float(1 - np.mean((scores - truth) ** 2) if np.isnan(aucs).all() else np.nanmean(aucs))


def metrics(
    truth: np.ndarray, scores: np.ndarray, thresholds: np.ndarray, labels: Sequence[str]
) -> dict[str, Score]:
    predicted = scores > thresholds
    counts = np.stack([(truth & predicted).sum(axis=0), predicted.sum(axis=0), truth.sum(axis=0)])
    values = {}
    for kind, (hits, said, true) in (("micro", counts.sum(axis=1)), ("macro", counts)):
        values[f"{kind}_precision"] = ratio(hits, said).mean()
        values[f"{kind}_recall"] = ratio(hits, true).mean()
        values[f"{kind}_f1"] = ratio(2 * hits, said + true).mean()
    precision, recall = values["macro_precision"], values["macro_recall"]
    values["macro_f1_harmonic"] = ratio(2 * precision * recall, precision + recall)
    values["micro_auc"] = auc(truth.ravel(), scores.ravel())
    aucs = label_aucs(truth, scores)
    values |= {f"auc:{label}": value for label, value in zip(labels, aucs, strict=True)}
    found = {name: Score(float(value), len(truth)) for name, value in values.items() if not np.isnan(value)}
    return found | mean_of("macro_auc", aucs[~np.isnan(aucs)])
