"""Train and store one trial."""

import os
import platform
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import astuple, replace
from datetime import UTC, datetime
from functools import cache
from importlib.metadata import version
from time import perf_counter

from visitbench.core.code import code_digest, edited
from visitbench.core.context import Context, Paused
from visitbench.core.errors import TrialError
from visitbench.core.files import new_folder
from visitbench.core.model import Model, is_built_in, load_model_class
from visitbench.core.schema import Schema
from visitbench.store.cohorts import read_examples, read_split
from visitbench.store.predictions import write_arrays, write_predictions
from visitbench.store.records import Trial, TrialSpec
from visitbench.store.store import WEIGHTS, Store
from visitbench.trials.attempt import Job
from visitbench.trials.procedure import predict, train, validate

_CHECKPOINT_SECONDS = "BENCH_CHECKPOINT_SECONDS"
_LIBRARIES = "visitbench torch ray transformers numpy scipy scikit-learn optuna rdkit gensim"


@cache
def versions() -> dict[str, str]:
    found = {"python": platform.python_version()}
    for name in _LIBRARIES.split():
        found[name] = version(name)
    return found


def trial_code(reference: str) -> str:
    """The digest of a model's code, with the code that seeds, bars and chooses for it."""
    return code_digest(reference, "visitbench.trials.procedure")


def encoder_revision(spec: TrialSpec) -> str:
    """What `spec.revision` would be with the files on this machine."""
    model_class = load_model_class(spec.model)
    return model_class.footprint(model_class.config_class()(**spec.config)).revision


def trial_context(job: Job, store: Store, device: str = "cpu") -> Context:
    return Context(
        seed=job.spec.seed,
        cache=store.cache,
        device=device,
        checkpoint=store.checkpoint(job.spec.key),
        checkpoint_seconds=float(os.environ.get(_CHECKPOINT_SECONDS, Context.checkpoint_seconds)),
        pause_after=job.pause_after,
        parts=job.parts,
    )


def fit_model(spec: TrialSpec, store: Store, context: Context) -> Model:
    """Train, unless the code or encoder here is not what the trial's key names."""
    model_class = load_model_class(spec.model)
    if trial_code(spec.model) != spec.code:
        raise TrialError(f"The code of {spec.model} has changed since this trial was planned")
    if encoder_revision(spec) != spec.revision:
        raise TrialError("The encoder's files have changed since this trial was planned")
    if is_built_in(spec.model) and (torch := sys.modules.get("torch")):
        # A user's model may have run in this process, under --local.
        torch.set_grad_enabled(True)
        torch.set_default_dtype(torch.float32)
    examples = read_examples(store, spec.cohort, spec.inputs)
    split = read_split(store, spec.rows)
    own = replace(examples, schema=Schema(**examples.schema.model_dump()))
    return train(model_class, spec.config, own, split, spec.protocol, context)


def run_trial(spec: TrialSpec, store: Store, context: Context) -> Trial:
    """Raises `Paused`, with its progress stored, if the context asks for a pause before training ends."""
    model_class, split = load_model_class(spec.model), read_split(store, spec.rows)
    model_class.warm_up(model_class.config_class()(**spec.config))
    trial_code(spec.model)
    examples = read_examples(store, spec.cohort, spec.inputs)
    loaded = set(sys.modules)
    start = perf_counter()

    def record(valid_score: float) -> Trial:
        if edited(sys.modules.keys() - loaded):
            raise TrialError(f"The code of {spec.model} changed while this trial ran")
        return Trial(
            key=spec.key,
            spec=spec,
            valid_score=valid_score,
            curve=[astuple(epoch) for epoch in context.curve],
            capped=context.capped,
            seconds=perf_counter() - start + sum(context.adjustments),
            finished_at=datetime.now(UTC).isoformat(timespec="milliseconds"),
            device=_device_name(context.device),
            versions=versions(),
        )

    with _torch_as_found():
        try:
            model = fit_model(spec, store, context)
        except Paused:
            store.write_paused(record(max(epoch.valid_score for epoch in context.curve)))
            raise
        examples = replace(examples, schema=model.schema)
        valid_score, valid_scores = validate(model, examples.take(split.valid), spec.protocol)
        if not (earlier := store.trial(spec.key)) or not earlier.files:
            store.discard(spec.key)
        with new_folder(store.folder(spec.key)) as draft:
            write_predictions(draft, "valid", valid_scores.shape, [valid_scores])
            del valid_scores
            test = examples.take(split.test).without_targets()
            write_predictions(
                draft, "test", (len(test), len(test.schema.labels)), predict(model, test, spec.protocol)
            )
            trial = record(valid_score)
            write_arrays(draft, model.arrays(test))
            (draft / WEIGHTS).mkdir()
            model.save(draft / WEIGHTS)
            store.seal_trial(draft, trial)
    store.checkpoint(spec.key).unlink(missing_ok=True)
    store.failure_file(spec.key).unlink(missing_ok=True)
    return trial


@contextmanager
def _torch_as_found() -> Iterator[None]:
    """What a trial changes of torch's settings does not reach the next."""
    if (torch := sys.modules.get("torch")) is None:
        yield
        return
    dtype = torch.get_default_dtype()
    try:
        with torch.set_grad_enabled(torch.is_grad_enabled()):
            yield
    finally:
        torch.set_default_dtype(dtype)


def _device_name(device: str) -> str:
    torch = sys.modules.get("torch")
    return torch.cuda.get_device_name(device) if torch and device != "cpu" else "cpu"
