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
from visitbench.evaluation.tasks import barred, choose_threshold, judge_of, selection


@dataclass(frozen=True)
class Tested:
    valid_score: float
    threshold: float | list[float]
    rows: np.ndarray
    scores: np.ndarray


def split_seed(seed: int, split: int) -> int:
    """Every model, configuration and search of a split gets the same."""
    return int(digest_of([seed, split])[:7], 16)


def train(model_class: type[Model], spec: TrialSpec, cohort: Cohort, context: Context) -> Model:
    split = make_split(cohort, spec.seed, spec.split, spec.protocol)
    _use_one_thread()
    model = create(model_class, model_class.config_class()(**spec.config), cohort.schema, context.seed)
    valid = cohort.examples.take(split.valid)
    context.score = judge_of(valid, spec.protocol)
    model.fit(cohort.examples.take(split.train), valid, context)
    return model


def validate_and_test(model: Model, spec: TrialSpec, cohort: Cohort) -> Tested:
    """Choose the threshold on the validation patients, and predict the test patients."""
    split, task = make_split(cohort, spec.seed, spec.split, spec.protocol), cohort.schema.task
    valid, test = cohort.examples.take(split.valid), cohort.examples.take(split.test)
    checked = valid.truth(), barred(valid, checked_predict(model, valid), spec.protocol)
    scores = barred(test, checked_predict(model, test), spec.protocol)
    valid_score = selection(task, spec.protocol)(*checked)
    return Tested(valid_score, choose_threshold(task, spec.protocol, *checked), split.test, scores)


def _use_one_thread() -> None:
    """Sums then come out the same on any number of cores, and a sweep fills the cores with trials."""
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", TOKENIZERS_PARALLELISM="false")
    threadpool_limits(1)
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(1)
        torch.set_flush_denormal(True)
