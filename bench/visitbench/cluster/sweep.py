"""A whole run: plan it, then train whatever is missing in this process, on this machine or on a cluster."""

import platform
import signal
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path

from visitbench.cluster.launch import joined_ray, local_ray
from visitbench.cluster.preflight import check_nodes, cluster_resources
from visitbench.cluster.resources import Phase, Resources, local_resources, logical, phases, within
from visitbench.core.errors import InputError
from visitbench.planning.plan import make_plan
from visitbench.planning.planner import Planner
from visitbench.planning.request import Request
from visitbench.planning.suite import Suite
from visitbench.results.runs import Results
from visitbench.results.session import recording, train_and_score
from visitbench.store.opening import create_store
from visitbench.trials.attempt import Job, attempt
from visitbench.trials.trial import trial_context


@dataclass(frozen=True)
class Where:
    """`--cpus`, `--gpus`, `--address` and `--local`."""

    cpus: int | None = None
    gpus: int | None = None
    address: str | None = None
    local: bool = False

    def check(self, suite: Suite) -> None:
        """Refuse at once to use more than this machine has. A cluster is checked when it is joined."""
        if self.local and (
            self.address or suite.gpus_per_trial > 1 or (self.cpus or 1) > 1 or (self.gpus or 0) > 1
        ):
            raise InputError(
                "--local runs one trial at a time in this process, on one core and at most one GPU."
            )
        if self.address is None and (self.cpus or self.gpus or suite.gpus_per_trial > 1):
            phases(local_resources(self.cpus, self.gpus), suite)


class Watcher:
    """Is told how a run goes. This one shows nothing."""

    def planned(self, planner: Planner) -> None:
        pass

    def training(self, planner: Planner, local: bool) -> AbstractContextManager[object]:
        return nullcontext()

    def begin(self, phase: Phase) -> None:
        pass


def run_suite(request: Request, out: Path, where: Where, watcher: Watcher) -> Results:
    where.check(request.suite)
    store = create_store(out)
    with store.claim(request.run_name):
        planner = Planner(make_plan(request, store), store)
        watcher.planned(planner)
        if not planner.has_work():
            with recording(planner):
                pass
        elif where.local:
            device = "cuda" if local_resources(None, where.gpus).gpus and not logical() else "cpu"
            with recording(planner), watcher.training(planner, local=True):
                while job := planner.take():
                    run_here(planner, job, device)
        else:
            with (
                _connected(where, planner) as resources,
                recording(planner),
                watcher.training(planner, local=False),
            ):
                _run_on_ray(planner, resources, request.suite, watcher)
    return Results.of(store, planner.run, planner.trials)


def run_here(planner: Planner, job: Job, device: str = "cpu") -> None:
    spec, store = job.spec, planner.store
    work = partial(train_and_score, spec, store, trial_context(spec, store, device, job.parts))
    planner.finish(spec.key, attempt(work, spec.key, store))


def stop_on_signals() -> None:
    """A scheduler's SIGTERM stops a run as Ctrl-C does."""
    if threading.current_thread() is threading.main_thread():
        for stop in (signal.SIGINT, signal.SIGTERM):
            signal.signal(stop, signal.default_int_handler)


@contextmanager
def _connected(where: Where, planner: Planner) -> Iterator[Resources]:
    if where.address is None:
        resources = local_resources(where.cpus, where.gpus)
        with local_ray(resources):
            yield resources
        return
    with joined_ray(where.address):
        resources = within(cluster_resources(), where.cpus, where.gpus, "the cluster")
        check_nodes(planner.store, [search.first for search in planner.searches if search.record.split == 0])
        yield resources


def _run_on_ray(planner: Planner, resources: Resources, suite: Suite, watcher: Watcher) -> None:
    from visitbench.cluster.executor import run_phase

    stop_on_signals()  # Ray has just taken SIGTERM for itself.
    planner.run.hardware = {"machine": platform.machine(), **asdict(resources), "logical": logical()}
    for phase in phases(resources, suite):
        if planner.has_work(phase.heavy):
            watcher.begin(phase)
            run_phase(planner, phase)
