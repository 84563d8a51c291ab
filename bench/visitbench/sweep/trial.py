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

from visitbench.core.context import Context
from visitbench.core.files import new_folder
from visitbench.core.loading import load_model_class
from visitbench.core.model import Model
from visitbench.core.trial import TrialSpec
from visitbench.sweep.code import code_digest
from visitbench.sweep.predictions import Predictions, read_cohort, read_scores, write_predictions
from visitbench.sweep.procedure import split_seed, train, validate_and_test
from visitbench.sweep.records import Trial
from visitbench.sweep.store import WEIGHTS, Store

_CHECKPOINT_SECONDS = "BENCH_CHECKPOINT_SECONDS"


@cache
def trial_code(reference: str) -> str:
    """The digest of a model's code, with the code that splits, seeds and chooses for it."""
    return code_digest(reference, "visitbench.sweep.procedure")


def encoder_revision(spec: TrialSpec) -> str:
    """What `spec.revision` would be with the files on this machine."""
    model_class = load_model_class(spec.model)
    return model_class.footprint(model_class.config_class()(**spec.config)).revision


def trial_context(spec: TrialSpec, store: Store, device: str = "cpu", parts: int = 1) -> Context:
    return Context(
        seed=split_seed(spec.seed, spec.split),
        cache=store.cache,
        device=device,
        checkpoint=store.checkpoint(spec.key),
        checkpoint_seconds=float(os.environ.get(_CHECKPOINT_SECONDS, Context.checkpoint_seconds)),
        parts=parts,
    )


def fit_model(spec: TrialSpec, store: Store, context: Context) -> Model:
    """Train, unless the code or encoder here is not what the trial's key names."""
    model_class = load_model_class(spec.model)
    if trial_code(spec.model) != spec.code:
        raise RuntimeError(f"The code of {spec.model} has changed since this trial was planned")
    if encoder_revision(spec) != spec.revision:
        raise RuntimeError("The encoder's files have changed since this trial was planned")
    return train(model_class, spec, read_cohort(store, spec.cohort), context)


def run_trial(spec: TrialSpec, store: Store, device: str = "cpu", parts: int = 1) -> Trial:
    context, cohort = trial_context(spec, store, device, parts), read_cohort(store, spec.cohort)
    start = perf_counter()
    with _imports_untimed(context):
        model = fit_model(spec, store, context)
        tested = validate_and_test(model, spec, cohort)
    trial = Trial(
        spec=spec,
        valid_score=tested.valid_score,
        threshold=tested.threshold,
        curve=[astuple(epoch) for epoch in context.curve],
        capped=context.capped,
        seconds=perf_counter() - start + sum(context.adjustments),
        finished_at=datetime.now(UTC).isoformat(timespec="milliseconds"),
        device=_device_name(device),
    )
    if store.trial(spec.key) is None:
        store.discard(spec.key)
    with new_folder(store.folder(spec.key)) as draft:
        arrays = model.arrays(cohort.examples.take(tested.rows).without_targets())
        write_predictions(draft, Predictions(tested.rows, tested.scores), arrays)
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
