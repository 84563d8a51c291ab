"""What the notes models' tests share: models by their ID, and examples from lists of texts."""

import numpy as np
import torch

from visitbench.core.context import Context
from visitbench.core.examples import Examples
from visitbench.core.model import create, load_model_class
from visitbench.core.notes import Notes
from visitbench.core.ragged import Ragged
from visitbench.core.schema import Schema
from visitbench.evaluation.choosing import macro_auc
from visitbench.planning.catalog import MODELS

NOTE_MODELS = [name for name, entry in MODELS.items() if ".notes." in entry.reference or "dslam" in name]
SCHEMA = Schema(
    objective="labels",
    streams={"notes": ()},
    reads_own=("notes",),
    max_history=256,
    labels=("acute", "chronic"),
    descriptions=("septicemia", "acute renal failure", "essential hypertension"),
)
_WORDS = "fever cough insulin renal failure stable sepsis pressure was the and improved metoprolol"


def variant(name, **settings):
    """A built-in model's class and settings, without the keys that it lacks."""
    model_class = load_model_class(MODELS[name].reference)
    fields = model_class.config_class().model_fields
    return model_class, {**MODELS[name].fixed, **{key: settings[key] for key in settings if key in fields}}


def build(name, schema=SCHEMA, **settings):
    model_class, settings = variant(name, **{"width": 16, "epochs": 1, **settings})
    return create(model_class, model_class.config_class()(**settings), schema, seed=0)


def context(cache, **changes):
    return Context(0, cache, macro_auc, **changes)


def examples_of(patients, truth=None):
    """One example for each of each patient's texts."""
    counts = [len(texts) for texts in patients]
    owners = np.repeat(np.arange(len(counts)), counts)
    firsts = (np.cumsum(counts) - counts)[owners]
    if truth is None:
        truth = np.random.default_rng(0).random((len(owners), len(SCHEMA.labels))) < 0.5
    history = Ragged.from_lists(range(first, row + 1) for row, first in enumerate(firsts))
    notes = Notes.of([text for texts in patients for text in texts])
    times, seen = np.zeros(len(owners)), Ragged.empty(len(owners))
    return Examples(SCHEMA, owners, history, times, seen, Ragged.from_multi_hot(truth), notes=notes)


def random_texts(visits, longest=30, seed=0):
    rng, words = np.random.default_rng(seed), _WORDS.split()
    return [[" ".join(rng.choice(words, rng.integers(1, longest))) for _ in range(count)] for count in visits]


def whole_batch(model, examples, cache, **changes):
    """Make a network ready to train, and return all of these patients as one batch with its targets."""
    model.attach(context(cache, **changes))
    model.prepare(examples)
    batcher = model.batcher(examples)
    batch = batcher.batch(np.arange(len(batcher)))
    return batch, torch.from_numpy(examples.truth()).float().to(model.device)[batch.rows]
