"""How each task chooses and is scored."""

from collections.abc import Callable, Mapping

import numpy as np

from visitbench.core.examples import Examples
from visitbench.core.settings import Task
from visitbench.evaluation import notes, prescriptions
from visitbench.evaluation.score import Score

SELECTION: Mapping[Task, Callable[[np.ndarray, np.ndarray], float]] = {
    "prescriptions": prescriptions.prauc,
    "notes": notes.macro_auc,
}


def choose_threshold(task: Task, truth: np.ndarray, scores: np.ndarray) -> float:
    return notes.THRESHOLD if task == "notes" else prescriptions.best_threshold(truth, scores)


def mask_seen(examples: Examples, scores: np.ndarray) -> np.ndarray:
    """The scores with 0 for every drug that the patient has had."""
    return scores * ~examples.seen.multi_hot(scores.shape[1])


def evaluate(examples: Examples, scores: np.ndarray, threshold: float) -> dict[str, Score]:
    """Every metric that is defined for these examples."""
    schema, truth = examples.schema, examples.truth()
    if schema.task == "notes":
        return notes.metrics(truth, scores, schema.labels)
    interactions = schema.interaction_matrix() if schema.has("interactions") else None
    found = prescriptions.metrics(truth, scores, threshold, interactions)
    if not schema.repeats:
        masked = prescriptions.metrics(truth, mask_seen(examples, scores), threshold)
        found |= {f"masked_{name}": masked[name] for name in ("hit@1", "prauc", "f1", "jaccard")}
    return found
