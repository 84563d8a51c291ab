"""The steps that decide a trial's result, apart from the model. Their code is part of every trial's key."""

import os
import sys
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from visitbench.core.context import Context
from visitbench.core.examples import Examples
from visitbench.core.model import Model, checked_predict, create
from visitbench.core.names import Protocol
from visitbench.core.ragged import from_blocks
from visitbench.core.split import Split
from visitbench.evaluation.choosing import barred, chosen_by, judge_of


def train(
    model_class: type[Model],
    config: Mapping[str, Any],
    examples: Examples,
    split: Split,
    protocol: Protocol,
    context: Context,
) -> Model:
    _use_one_thread()
    valid = examples.take(split.valid)
    context.score = judge_of(valid, protocol)
    model = create(model_class, model_class.config_class()(**config), examples.schema, context.seed)
    model.fit(examples.take(split.train), valid, context)
    return model


def predict(model: Model, examples: Examples, protocol: Protocol) -> Iterator[np.ndarray]:
    """The scores of each of `examples.blocks()`, as they are stored."""
    for block in examples.blocks():
        yield barred(block, checked_predict(model, block), protocol)


def validate(model: Model, valid: Examples, protocol: Protocol) -> tuple[float, np.ndarray]:
    """The score that trials are chosen by, and the predictions behind it."""
    scores = from_blocks(predict(model, valid, protocol), len(valid), len(valid.schema.labels))
    return chosen_by(valid.schema.objective)(valid.truth(), scores, protocol), scores


def _use_one_thread() -> None:
    """Sums then come out the same on any number of cores, and a sweep fills the cores with trials."""
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", TOKENIZERS_PARALLELISM="false")
    threadpool_limits(1)
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(1)
        torch.set_flush_denormal(True)
