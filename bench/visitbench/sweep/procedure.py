"""The steps that decide a trial's result, apart from the model. Their code is part of every trial's key."""

import os
import sys
from dataclasses import dataclass

import numpy as np
from threadpoolctl import threadpool_limits

from visitbench.core.cohort import Cohort
from visitbench.core.context import Context
from visitbench.core.model import Model, checked_predict, create
from visitbench.core.trial import TrialSpec, digest_of
from visitbench.evaluation.splits import make_split
from visitbench.evaluation.tasks import SELECTION, choose_threshold


@dataclass(frozen=True)
class Tested:
    valid_score: float
    threshold: float
    rows: np.ndarray
    scores: np.ndarray


def split_seed(seed: int, split: int) -> int:
    """Every model, configuration and search of a split gets the same."""
    return int(digest_of([seed, split])[:7], 16)


def train(model_class: type[Model], spec: TrialSpec, cohort: Cohort, context: Context) -> Model:
    split = make_split(cohort, spec.seed, spec.split, spec.protocol)
    _use_one_thread()
    model = create(model_class, model_class.config_class()(**spec.config), cohort.schema, context.seed)
    model.fit(cohort.examples.take(split.train), cohort.examples.take(split.valid), context)
    return model


def validate_and_test(model: Model, spec: TrialSpec, cohort: Cohort) -> Tested:
    """Choose the threshold on the validation patients, and predict the test patients."""
    split, task = make_split(cohort, spec.seed, spec.split, spec.protocol), cohort.schema.task
    valid = cohort.examples.take(split.valid)
    checked = valid.truth(), checked_predict(model, valid)
    scores = checked_predict(model, cohort.examples.take(split.test))
    return Tested(SELECTION[task](*checked), choose_threshold(task, *checked), split.test, scores)


def _use_one_thread() -> None:
    """Sums then come out the same on any number of cores, and a sweep fills the cores with trials."""
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", TOKENIZERS_PARALLELISM="false")
    threadpool_limits(1)
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(1)
        torch.set_flush_denormal(True)
