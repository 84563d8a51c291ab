"""One `bench run`, from a checked plan to its shareable files."""

import os
import platform
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.metadata import version
from time import monotonic

from visitbench.sweep.outputs import write_outputs
from visitbench.sweep.planner import Planner
from visitbench.sweep.results import Results
from visitbench.sweep.weights import WeightPruner

_RECORDED = (
    "visitbench",
    "torch",
    "ray",
    "transformers",
    "numpy",
    "scikit-learn",
    "optuna",
    "rdkit",
    "gensim",
)
_PRUNE_SECONDS = 2.0


def versions() -> dict[str, str]:
    return {"python": platform.python_version()} | {package: version(package) for package in _RECORDED}


@contextmanager
def recording(planner: Planner) -> Iterator[None]:
    """Keep the run's record and files up to date around its trials, however they end."""
    store, run, pruner, pruned_at = planner.store, planner.run, WeightPruner(planner), monotonic()

    def prune_now_and_then() -> None:
        nonlocal pruned_at
        if monotonic() - pruned_at > _PRUNE_SECONDS:
            pruner.prune()
            pruned_at = monotonic()

    if not any(store.is_running(name) for name in store.run_names() if name != run.name):
        store.remove_abandoned_drafts()
    earlier = store.run(run.name)
    run.versions = versions()
    run.hardware = earlier.hardware if earlier else {"machine": platform.machine(), "cpus": os.cpu_count()}
    planner.save()
    planner.watchers.append(prune_now_and_then)
    try:
        yield
    except BaseException:
        # The first error is the one to tell; a second from the same full disk would hide it.
        with suppress(OSError):
            _close(planner, pruner)
        raise
    _close(planner, pruner)


def _close(planner: Planner, pruner: WeightPruner) -> None:
    pruner.prune()
    planner.run.hardware["devices"] = sorted({trial.device for trial in planner.trials.values()})
    planner.save()
    write_outputs(Results.of(planner.store, planner.run, planner.trials))
