"""How each task chooses and is scored, under each protocol."""

from collections.abc import Callable

import numpy as np

from visitbench.core.examples import Examples
from visitbench.core.settings import Protocol, Task
from visitbench.evaluation import notes, prescriptions, thresholds
from visitbench.evaluation.score import Score

Judge = Callable[[np.ndarray, np.ndarray], float]


def selection(task: Task, protocol: Protocol) -> Judge:
    if task == "notes":
        return notes.macro_auc
    return prescriptions.prauc if protocol == "clean" else prescriptions.prauc_as_published


def barred(examples: Examples, scores: np.ndarray, protocol: Protocol) -> np.ndarray:
    """The scores with 0 for every label that cannot be new to the patient."""
    if protocol == "published" or examples.schema.repeats:
        return scores
    scores = scores.copy()
    scores[examples.seen.owners, examples.seen.values] = 0
    return scores


def judge_of(valid: Examples, protocol: Protocol) -> Judge:
    """`Context.score`. It knows the validation patients by their truth, and bars their labels first."""
    choose, valid_truth = selection(valid.schema.task, protocol), valid.truth()

    def score(truth: np.ndarray, scores: np.ndarray) -> float:
        return choose(
            truth, barred(valid, scores, protocol) if np.array_equal(truth, valid_truth) else scores
        )

    return score


def choose_threshold(
    task: Task, protocol: Protocol, truth: np.ndarray, scores: np.ndarray
) -> float | list[float]:
    if task == "notes":
        return (
            thresholds.best_for_each_label(truth, scores).tolist() if protocol == "clean" else thresholds.HALF
        )
    return (thresholds.best_for_sets if protocol == "clean" else thresholds.best_tenth)(truth, scores)


def evaluate(
    examples: Examples, scores: np.ndarray, threshold: float | list[float], protocol: Protocol
) -> dict[str, Score]:
    """Every metric that is defined for these examples."""
    schema, truth, above = examples.schema, examples.truth(), np.array(threshold, np.float32)
    if schema.task == "notes":
        return notes.metrics(truth, scores, above, schema.labels)
    interactions = schema.interaction_matrix() if schema.has("interactions") else None
    found = prescriptions.metrics(truth, scores, float(above), interactions)
    return found | {"prauc": Score(selection(schema.task, protocol)(truth, scores), len(truth))}
