"""Small inputs for the tests of prescription networks."""

from pathlib import Path

import numpy as np
import torch

from visitbench.contract import planted
from visitbench.core.context import Context
from visitbench.core.model import create, load_model_class
from visitbench.planning.catalog import MODELS

COHORT = planted.prescriptions()
EXAMPLES = COHORT.examples.take(np.arange(24))
"""Histories of one to four visits."""


def class_of(model_id):
    return load_model_class(MODELS[model_id].reference)


def untrained(model_id, examples=EXAMPLES, device="cpu", **settings):
    """A narrow network, prepared on these examples, without dropout."""
    model_class = class_of(model_id)
    config = model_class.config_class()(**{"width": 12, "dropout": 0.0, **MODELS[model_id].fixed, **settings})
    model = create(model_class, config, examples.schema, seed=0)
    model.attach(Context(0, Path(), device=device))
    model.prepare(examples)
    return model


def batch_of(model, examples=EXAMPLES):
    """All the examples as one batch, and its targets."""
    batch = model.batcher(examples).batch(np.arange(len(examples)))
    return batch, torch.from_numpy(examples.truth()).to(model.device)[batch.rows].float()


def histories(examples=EXAMPLES):
    """Each example's visits as multi-hot (visits, drugs)."""
    visits = torch.from_numpy(examples.drugs.multi_hot(len(examples.schema.drugs), np.float32))
    return [visits[examples.history[row].tolist()] for row in range(len(examples))]


def assert_same_gradients(first, second, parameters, tolerance=1e-4):
    """Two scalars have the same value, and the same gradient for each parameter."""
    parameters = list(parameters)
    ours, theirs = (
        (value, *torch.autograd.grad(value, parameters, materialize_grads=True, retain_graph=True))
        for value in (first, second)
    )
    torch.testing.assert_close(ours, theirs, rtol=10 * tolerance, atol=tolerance)
