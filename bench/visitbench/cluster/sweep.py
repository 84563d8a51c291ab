"""Run whatever a planner is missing, on this machine or a cluster."""

import platform
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass

from visitbench.cluster.launch import joined_ray, local_ray
from visitbench.cluster.preflight import check_nodes, cluster_resources
from visitbench.cluster.resources import Phase, Resources, local_resources, logical, phases, within
from visitbench.sweep.planner import Planner
from visitbench.sweep.suite import Suite


@dataclass(frozen=True)
class Where:
    """`--cpus`, `--gpus` and `--address`."""

    cpus: int | None = None
    gpus: int | None = None
    address: str | None = None

    def check(self, suite: Suite) -> None:
        """Refuse at once to use more than this machine has. A cluster is checked when it is joined."""
        if self.address is None and (self.cpus or self.gpus or suite.gpus_per_trial > 1):
            phases(local_resources(self.cpus, self.gpus), suite)


@contextmanager
def connected(where: Where, planner: Planner) -> Iterator[Resources]:
    if where.address is None:
        resources = local_resources(where.cpus, where.gpus)
        with local_ray(resources):
            yield resources
        return
    with joined_ray(where.address):
        resources = within(cluster_resources(), where.cpus, where.gpus, "the cluster")
        check_nodes(planner.store, [cell.first for cell in planner.cells if cell.record.split == 0])
        yield resources


def run_missing(planner: Planner, resources: Resources, suite: Suite, begin: Callable[[Phase], None]) -> None:
    """Call inside `connected`."""
    from visitbench.cluster.executor import run_phase

    planner.run.hardware = {"machine": platform.machine(), **asdict(resources), "logical": logical()}
    for phase in phases(resources, suite):
        if planner.has_work(phase.heavy):
            begin(phase)
            run_phase(planner, phase)
