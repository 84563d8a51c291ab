"""One `bench run`, from a checked plan to its shareable files."""

import os
import platform
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from time import monotonic

from visitbench.core.context import Context
from visitbench.planning.planner import Planner
from visitbench.planning.pruning import Pruner
from visitbench.results.entries import Entry
from visitbench.results.outputs import write_outputs
from visitbench.results.runs import Results
from visitbench.results.scores import score_entry, score_run, standard_metrics
from visitbench.store.records import FORMAT, RunRecord, TrialSpec
from visitbench.store.store import Store
from visitbench.trials.attempt import Job
from visitbench.trials.trial import run_trial, versions

_PRUNE_SECONDS = 2.0


def train_and_score(spec: TrialSpec, store: Store, context: Context, resampled: bool | None) -> None:
    """A worker scores its own trial, so that the scoring of a large run is shared out too.

    `resampled` is None in a search, where most trials never reach a table.
    """
    entry = Entry.of_trial(store, run_trial(spec, store, context), spec.cohort)
    if resampled is not None:
        score_entry(entry, standard_metrics(entry.cohort.schema), resampled)


def scoring_of(planner: Planner, job: Job) -> bool | None:
    """The last argument of `train_and_score`."""
    search = planner.search_of(job.spec.key)
    return search.cohort.design.resampled if search.record.expected == 1 else None


def kept_name(earlier: RunRecord | None) -> str | None:
    """Where a run by an older release's rules goes on being reported, once a new run takes its name."""
    return f"format-{earlier.format}-{earlier.name}" if earlier and earlier.format < FORMAT else None


@contextmanager
def recording(planner: Planner) -> Iterator[None]:
    """Keep the run's record and files up to date around its trials, however they end."""
    store = planner.store
    run = planner.run
    pruner = Pruner(planner)
    pruned_at = monotonic()

    def prune_now_and_then() -> None:
        nonlocal pruned_at
        if monotonic() - pruned_at > _PRUNE_SECONDS:
            pruner.prune()
            pruned_at = monotonic()

    if not any(store.is_running(name) for name in store.run_names() if name != run.name):
        store.remove_abandoned_drafts()
    earlier = planner.earlier
    if earlier and (name := kept_name(earlier)):
        store.write_run(earlier.model_copy(update={"name": name}))
    run.versions = versions()
    run.hardware = earlier.hardware if earlier else {"machine": platform.machine(), "cpus": os.cpu_count()}
    planner.save()
    planner.note_running()
    planner.watchers.append(prune_now_and_then)
    try:
        yield
    except BaseException:
        # The first error is the one to tell; a second from the same full disk would hide it.
        with suppress(OSError):
            _close(planner, pruner)
        raise
    _close(planner, pruner)


def _close(planner: Planner, pruner: Pruner) -> None:
    pruner.prune()
    planner.run.hardware["devices"] = sorted({trial.device for trial in planner.trials.values()})
    planner.save()
    results = Results.of(planner.store, planner.run, planner.trials)
    with planner.store.output_lock(planner.run.name):
        write_outputs(results, score_run(results))
