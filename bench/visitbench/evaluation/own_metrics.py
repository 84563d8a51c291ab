"""A user's `function(truth, scores)` as a metric."""

from functools import partial
from typing import Any

import numpy as np

from visitbench.core.errors import InputError, type_and_place
from visitbench.core.loading import load
from visitbench.evaluation.metrics import Metric, side_by_side


def own_metric(reference: str) -> Metric:
    """The function may have the attributes `title`, and `direction`: −1 where lower is better."""
    function = load(reference, "metric")
    if not callable(function):
        raise InputError(f"The metric '{reference}' must be a function of the truth and the scores.")
    title = str(getattr(function, "title", reference.rpartition(":")[2]))
    direction = int(np.sign(getattr(function, "direction", 1)))
    return Metric(reference, title, side_by_side, partial(_call, reference, function), direction, kept=False)


def _call(reference: str, function: Any, both: np.ndarray) -> tuple[float, int]:
    try:
        return float(function(both[:, 0] > 0, both[:, 1].copy())), len(both)
    except Exception as error:
        raise InputError(
            f"The metric '{reference}' raised {type_and_place(error)}. It must take the truth and the "
            "scores, both (examples, labels), and return one number."
        ) from None
