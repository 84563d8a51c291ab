"""What epochs and trials are chosen by. This code is part of every trial's key, and the metrics are not."""

from collections.abc import Callable

import numpy as np

from visitbench.core.examples import Examples
from visitbench.core.names import ObjectiveName, Protocol
from visitbench.core.ragged import row_blocks
from visitbench.evaluation.areas import label_aucs
from visitbench.evaluation.ranking import average_precision, average_precision_as_published, rank

Judge = Callable[[np.ndarray, np.ndarray], float]
"""From the truth and the scores, both (examples, labels), to a number that is better when higher."""


def prauc(truth: np.ndarray, scores: np.ndarray, protocol: Protocol = "clean") -> float:
    precision = average_precision if protocol == "clean" else average_precision_as_published
    return float(
        np.concatenate(
            [precision(rank(truth[rows], scores[rows])) for rows in row_blocks(*truth.shape)]
        ).mean()
    )


def macro_auc(truth: np.ndarray, scores: np.ndarray, protocol: Protocol = "clean") -> float:
    """Where no label has both classes, one minus the Brier score stands in."""
    aucs = label_aucs(truth, scores)
    return float(1 - np.mean((scores - truth) ** 2) if np.isnan(aucs).all() else np.nanmean(aucs))


def chosen_by(objective: ObjectiveName) -> Callable[[np.ndarray, np.ndarray, Protocol], float]:
    return prauc if objective == "sets" else macro_auc


def bars(examples: Examples, protocol: Protocol) -> bool:
    """Whether the labels that a patient has had are barred, since they cannot be new."""
    return protocol == "clean" and not examples.schema.repeats and len(examples.seen.values) > 0


def barred(examples: Examples, scores: np.ndarray, protocol: Protocol) -> np.ndarray:
    if not bars(examples, protocol):
        return scores
    scores = np.array(scores)
    scores[examples.seen.owners, examples.seen.values] = 0
    return scores


def judge_of(valid: Examples, protocol: Protocol) -> Judge:
    """`Context.score`. It knows the validation patients by their truth, and bars their labels first."""
    choose, targets = chosen_by(valid.schema.objective), valid.known_targets

    def score(truth: np.ndarray, scores: np.ndarray) -> float:
        same_size = (len(truth), np.count_nonzero(truth)) == (len(targets), len(targets.values))
        if same_size and truth[targets.owners, targets.values].all():
            scores = barred(valid, scores, protocol)
        return choose(truth, scores, protocol)

    return score
