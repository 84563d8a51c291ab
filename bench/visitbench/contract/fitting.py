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
from visitbench.core.names import ATTRIBUTES, NOTES
from visitbench.evaluation.choosing import judge_of
from visitbench.evaluation.splitters import RandomSplits
from visitbench.planning.serving import readable_by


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
        "batch_size": 8 if NOTES in readable_by(model_class) else 32,
        "width": 32,
    }
    return {key: value for key, value in quick.items() if key in fields} if "epochs" in fields else {}


def fit(
    model_class: type[Model],
    cohort: Cohort,
    cache: Path,
    settings: Mapping[str, Any] = {},
    seed: int = 0,
    device: str = "cpu",
) -> Fitted:
    """Train with `quick_settings`, changed by `settings`, and predict the test patients."""
    config = model_class.config_class()(**{**quick_settings(model_class), **settings})
    split, readable = RandomSplits().draw(cohort), readable_by(model_class, cohort.schema)
    examples = cohort.examples.reading(
        [*readable, *(cohort.schema.attributes if ATTRIBUTES in readable else ())]
    )
    valid, test = examples.take(split.valid), examples.take(split.test)
    context = Context(seed, cache, judge_of(valid, "clean"), device)
    model = create(model_class, config, examples.schema, seed)
    model.fit(examples.take(split.train), valid, context)
    scores = checked_predict(model, test)
    return Fitted(model, context, test, scores, judge_of(test, "clean")(test.truth(), scores))
