"""A whole run: plan it, then train whatever is missing in this process, on this machine or on a cluster."""

import os
import platform
import shutil
import signal
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path

from visitbench.cluster.cards import card_problem, no_card_works
from visitbench.cluster.environment import keep_joblib_in_process
from visitbench.cluster.launch import joined_ray, local_ray
from visitbench.cluster.nodes import ClusterNodes, Nodes
from visitbench.cluster.resources import check_width, local_resources, logical
from visitbench.core.errors import InputError
from visitbench.core.words import counted
from visitbench.planning.estimates import bytes_needed
from visitbench.planning.plan import make_plan
from visitbench.planning.planner import Planner
from visitbench.planning.request import Request
from visitbench.planning.suite import Suite
from visitbench.results.runs import Results
from visitbench.results.session import recording, scoring_of, train_and_score
from visitbench.store.opening import create_store, require_writable
from visitbench.trials.attempt import Job, attempt
from visitbench.trials.trial import trial_context


@dataclass(frozen=True)
class Where:
    """`--cpus`, `--gpus`, `--address`, `--local` and `--nodes`."""

    cpus: int | None = None
    gpus: int | None = None
    address: str | None = None
    local: bool = False
    nodes: int | None = None

    def check(self, suite: Suite) -> None:
        """Refuse at once to use more than this machine has. A cluster is checked when it is joined."""
        several = suite.gpus_per_trial > 1 or (self.cpus or 1) > 1 or (self.gpus or 0) > 1
        if self.local and (self.address or several):
            raise InputError(
                "--local runs one trial at a time in this process, on one core and at most one GPU."
            )
        if self.nodes and not self.address:
            raise InputError("--nodes waits for a cluster, so it needs --address.")
        if self.address is None and (self.cpus or self.gpus or suite.gpus_per_trial > 1):
            check_width(local_resources(self.cpus, self.gpus), suite.gpus_per_trial)

    @property
    def slots(self) -> int:
        """About how many trials may run at once."""
        return 1 if self.local else self.cpus or os.cpu_count() or 1


class Watcher:
    """Is told how a run goes. This one shows nothing."""

    def planned(self, planner: Planner) -> None:
        pass

    def training(self, planner: Planner, local: bool) -> AbstractContextManager[object]:
        return nullcontext()

    def say(self, line: str) -> None:
        pass


def run_suite(request: Request, out: Path, where: Where, watcher: Watcher) -> Results:
    keep_joblib_in_process()
    where.check(request.suite)
    store = create_store(out)
    require_writable(out / request.run_name)
    with store.claim(request.run_name):
        planner = Planner(make_plan(request, store), store)
        watcher.planned(planner)
        _require_space(planner, where)
        if not planner.has_work():
            with recording(planner):
                pass
        elif where.local:
            _run_here(planner, where, watcher)
        else:
            _run_on_ray(planner, where, request.suite, watcher)
    return Results.of(store, planner.run, planner.trials)


def _require_space(planner: Planner, where: Where) -> None:
    free = shutil.disk_usage(planner.store.root).free
    if planner.has_work() and free < (needed := sum(bytes_needed(planner, where.slots))):
        raise InputError(
            f"This run needs about {needed / 1e9:.3g} GB, and {planner.store.out} has {free / 1e9:.3g} GB "
            "free. Free some space, choose another --out, or run fewer --splits, --trials or --models."
        )


def _run_here(planner: Planner, where: Where, watcher: Watcher) -> None:
    cuda = local_resources(None, where.gpus).gpus and not logical()
    if cuda and (problem := card_problem()):
        raise InputError(no_card_works(problem))
    with recording(planner), watcher.training(planner, local=True):
        while job := planner.take():
            planner.note_running()
            run_here(
                planner, job, "cuda" if cuda and planner.search_of(job.spec.key).footprint.gpu else "cpu"
            )


def run_here(planner: Planner, job: Job, device: str = "cpu") -> None:
    spec, store = job.spec, planner.store
    work = partial(train_and_score, spec, store, trial_context(job, store, device), scoring_of(planner, job))
    planner.finish(spec.key, attempt(work, spec.key, store))


def stop_on_signals() -> None:
    """A scheduler's SIGTERM stops a run as Ctrl-C does."""
    if threading.current_thread() is threading.main_thread():
        for stop in (signal.SIGINT, signal.SIGTERM):
            signal.signal(stop, signal.default_int_handler)


@contextmanager
def _connected(where: Where, planner: Planner, scratch: Path, watcher: Watcher) -> Iterator[Nodes]:
    if where.address is None:
        resources = local_resources(where.cpus, where.gpus)
        with local_ray(resources):
            yield Nodes(resources)
        return
    with joined_ray(where.address, where.nodes):
        specs = [search.first for search in planner.searches if search.record.split == 0]
        yield ClusterNodes(where.cpus, where.gpus, planner.store, scratch, specs, watcher.say)


def _run_on_ray(planner: Planner, where: Where, suite: Suite, watcher: Watcher) -> None:
    with planner.store.scratch() as scratch, _connected(where, planner, Path(scratch), watcher) as nodes:
        from visitbench.cluster.pool import Pool

        stop_on_signals()  # Ray has just taken SIGTERM for itself.
        resources = nodes.resources
        check_width(resources, suite.gpus_per_trial)
        with recording(planner), watcher.training(planner, local=False):
            planner.run.hardware = {"machine": platform.machine(), **asdict(resources), "logical": logical()}
            watcher.say(f"Running on {counted(resources.cpus, 'core')} and {counted(resources.gpus, 'GPU')}.")
            Pool(planner, suite, nodes, Path(scratch), watcher.say).run()
