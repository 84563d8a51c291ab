"""Fit a model on a small cohort, without a store or Ray."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from visitbench.core.cohort import Cohort
from visitbench.core.context import Context
from visitbench.core.examples import Examples
from visitbench.core.model import Model, checked_predict, create
from visitbench.evaluation.splits import make_split
from visitbench.evaluation.tasks import barred, judge_of, selection


@dataclass(frozen=True)
class Fitted:
    model: Model
    context: Context
    test: Examples
    scores: np.ndarray
    score: float
    """PRAUC or macro AUC on the test patients."""


def quick_settings(model_class: type[Model]) -> dict[str, Any]:
    """Values of the shared keys at which a network learns a planted signal in seconds."""
    fields = model_class.config_class().model_fields
    quick = {
        "epochs": 12,
        "patience": 12,
        "lr": 1e-3 if "encoder" in fields else 1e-2,
        "batch_size": 8 if model_class.task == "notes" else 32,
        "width": 32,
    }
    return {key: value for key, value in quick.items() if key in fields} if "epochs" in fields else {}


def fit(
    model_class: type[Model], cohort: Cohort, cache: Path, settings: Mapping[str, Any] = {}, seed: int = 0
) -> Fitted:
    """Train with `quick_settings`, changed by `settings`, and predict the test patients."""
    config = model_class.config_class()(**{**quick_settings(model_class), **settings})
    split, examples, score = make_split(cohort, 0, 0), cohort.examples, selection(model_class.task, "clean")
    context = Context(seed, cache, judge_of(examples.take(split.valid), "clean"))
    model = create(model_class, config, cohort.schema, seed)
    model.fit(examples.take(split.train), examples.take(split.valid), context)
    test = examples.take(split.test)
    scores = checked_predict(model, test)
    return Fitted(model, context, test, scores, score(test.truth(), barred(test, scores, "clean")))
