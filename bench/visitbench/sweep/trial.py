"""Train and store one trial. Nothing here needs Ray, so a debugger can call `run_trial`."""

import builtins
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import astuple
from datetime import UTC, datetime
from functools import cache
from time import perf_counter
from typing import Any

from threadpoolctl import threadpool_limits

from visitbench.core.context import Context
from visitbench.core.files import new_folder
from visitbench.core.loading import load_model_class
from visitbench.core.model import Model, checked_predict, create
from visitbench.core.trial import TrialSpec, digest_of
from visitbench.evaluation.splits import make_split
from visitbench.evaluation.tasks import SELECTION, choose_threshold
from visitbench.sweep.code import code_digest
from visitbench.sweep.predictions import Predictions, read_cohort, read_scores, write_predictions
from visitbench.sweep.records import Trial
from visitbench.sweep.store import WEIGHTS, Store

_DECIDING = (
    "visitbench.core.model:create",
    "visitbench.evaluation.splits:make_split",
    "visitbench.evaluation.tasks:SELECTION",
    "visitbench.evaluation.tasks:choose_threshold",
)
_CHECKPOINT_SECONDS = "BENCH_CHECKPOINT_SECONDS"


@cache
def trial_code(reference: str) -> str:
    """The digest of a model's code, with the code that splits, seeds and chooses for it."""
    return code_digest(reference, *_DECIDING)


def trial_context(spec: TrialSpec, store: Store, device: str = "cpu", parts: int = 1) -> Context:
    """Every model and configuration of a split gets the same seed."""
    return Context(
        seed=int(digest_of([spec.seed, spec.split])[:7], 16),
        cache=store.cache,
        score=SELECTION[load_model_class(spec.model).task],
        device=device,
        checkpoint=store.checkpoint(spec.key),
        checkpoint_seconds=float(os.environ.get(_CHECKPOINT_SECONDS, Context.checkpoint_seconds)),
        parts=parts,
    )


def fit_model(spec: TrialSpec, store: Store, context: Context) -> Model:
    """Train on the split's training and validation patients."""
    model_class, cohort = load_model_class(spec.model), read_cohort(store, spec.cohort)
    if trial_code(spec.model) != spec.code:
        raise RuntimeError(f"The code of {spec.model} has changed since this trial was planned")
    split = make_split(cohort, spec.seed, spec.split, spec.protocol)
    _use_one_thread()
    model = create(model_class, model_class.config_class()(**spec.config), cohort.schema, context.seed)
    model.fit(cohort.examples.take(split.train), cohort.examples.take(split.valid), context)
    return model


def run_trial(spec: TrialSpec, store: Store, device: str = "cpu", parts: int = 1) -> Trial:
    """Train, choose the threshold on validation patients, predict the test patients and store it all."""
    context, cohort = trial_context(spec, store, device, parts), read_cohort(store, spec.cohort)
    split, task = make_split(cohort, spec.seed, spec.split, spec.protocol), cohort.schema.task
    valid, test = cohort.examples.take(split.valid), cohort.examples.take(split.test).without_targets()
    start = perf_counter()
    with _imports_untimed(context):
        model = fit_model(spec, store, context)
        valid_scores, scores = checked_predict(model, valid), checked_predict(model, test)
    trial = Trial(
        spec=spec,
        valid_score=SELECTION[task](valid.truth(), valid_scores),
        threshold=choose_threshold(task, valid.truth(), valid_scores),
        curve=[astuple(epoch) for epoch in context.curve],
        seconds=perf_counter() - start + sum(context.adjustments),
        finished_at=datetime.now(UTC).isoformat(timespec="milliseconds"),
        device=_device_name(device),
    )
    if store.trial(spec.key) is None:
        store.discard(spec.key)
    with new_folder(store.folder(spec.key)) as draft:
        write_predictions(draft, Predictions(split.test, scores), model.arrays(test))
        (draft / WEIGHTS).mkdir()
        model.save(draft / WEIGHTS)
        store.seal_trial(draft, trial)
    store.checkpoint(spec.key).unlink(missing_ok=True)
    store.failure_file(spec.key).unlink(missing_ok=True)
    read_scores(store, trial)
    return trial


def _device_name(device: str) -> str:
    torch = sys.modules.get("torch")
    return torch.cuda.get_device_name(device) if torch and device != "cpu" else "cpu"


def _use_one_thread() -> None:
    """Sums then come out the same on any number of cores, and a sweep fills the cores with trials."""
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", TOKENIZERS_PARALLELISM="false")
    threadpool_limits(1)
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(1)
        torch.set_flush_denormal(True)


@contextmanager
def _imports_untimed(context: Context) -> Iterator[None]:
    """Libraries load on first use, which would charge seconds to whichever trial came first."""
    original = builtins.__import__

    def timed(*args: Any, **kwargs: Any) -> Any:
        builtins.__import__, loaded, start = original, len(sys.modules), perf_counter()
        try:
            return original(*args, **kwargs)
        finally:
            builtins.__import__ = timed
            if len(sys.modules) > loaded:
                context.adjustments.append(start - perf_counter())

    builtins.__import__ = timed
    try:
        yield
    finally:
        builtins.__import__ = original
