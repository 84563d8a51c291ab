"""The machines of a run: this one, or a cluster's nodes, each checked before it gets a trial."""

import os
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from visitbench.cluster.launch import answers
from visitbench.cluster.placing import Machine
from visitbench.cluster.resources import Resources, local_cards, within
from visitbench.cluster.worker import enter_users_folders
from visitbench.core.errors import InputError
from visitbench.core.model import load_model_class
from visitbench.store.records import TrialSpec
from visitbench.store.store import Store
from visitbench.trials.trial import encoder_revision, trial_code, versions

_LOOK_SECONDS, _QUEUE_SECONDS = 3, 60


def alive_nodes() -> list[dict[str, Any]]:
    import ray

    return [node for node in ray.nodes() if node["Alive"] and node["Resources"].get("CPU")]


def _machine(node: dict[str, Any], cpus: int, cards: list[str]) -> Machine:
    return Machine(node["NodeID"], node["NodeManagerHostname"], cpus, int(node["Resources"]["memory"]), cards)


class Nodes:
    """This machine alone."""

    def __init__(self, resources: Resources) -> None:
        self.resources, self._arrived = resources, False

    def arrivals(self) -> Iterator[Machine]:
        """Those that have become ready since the last call."""
        if not self._arrived:
            self._arrived = True
            yield _machine(alive_nodes()[0], self.resources.cpus, local_cards(self.resources.gpus))

    def is_lost(self, machine: Machine) -> bool:
        return False


class _Keeper:
    """Holds a node's cores and cards for this run, so that other work on the cluster leaves them alone."""

    def cards(self) -> list[str]:
        return [card for card in os.environ.get("CUDA_VISIBLE_DEVICES", "").split(",") if card]


def describe_node(marker: str, folder: Path, specs: list[TrialSpec]) -> dict[str, Any]:
    """What must be the same everywhere."""
    enter_users_folders(folder)
    code = {}
    for spec in specs:
        load_model_class(spec.model)  # Puts a user's module within reach of the digest.
        code[f"the code of {spec.model}"] = trial_code(spec.model)
        if spec.revision:
            code[f"the encoder {spec.config.get('encoder')}"] = encoder_revision(spec)
    return {"store": Path(marker).exists() and os.access(marker, os.W_OK)} | versions() | code


def compare_node(name: str, here: dict[str, Any], there: dict[str, Any], store: Store) -> None:
    if not there["store"]:
        raise InputError(
            f"The node {name} cannot write to {store.root}. Put --out on storage that all share."
        )
    for what, expected in here.items():
        if there.get(what) != expected:
            raise InputError(f"The node {name} differs in {what}: {there.get(what)} there, {expected} here.")


class ClusterNodes(Nodes):
    """A node that fails its check stops the run if it was there at the start. A late one is left out."""

    def __init__(
        self,
        cpus: int | None,
        gpus: int | None,
        store: Store,
        marker: Path,
        specs: list[TrialSpec],
        say: Callable[[str], None],
    ) -> None:
        nodes = alive_nodes()
        present = Resources(
            *(int(sum(n["Resources"].get(unit, 0) for n in nodes)) for unit in ("CPU", "GPU"))
        )
        super().__init__(within(present, cpus, gpus, "the cluster"))
        self._spare = {
            "CPU": cpus or 10**6,
            "GPU": 10**6 if gpus is None and present.gpus else self.resources.gpus,
        }
        self._store = store
        self._say = say
        self._arguments = (str(marker), Path.cwd(), specs)
        self._here = describe_node(*self._arguments)
        self._first = {node["NodeID"] for node in nodes}
        self._met: dict[str, tuple[dict[str, Any], dict[str, int], Any]] = {}
        """Each node's record, its share of the run and its keeper."""
        self._checking: dict[str, list[Any]] = {}
        self._looked_at, self._waiting_since = 0.0, time.monotonic()

    def arrivals(self) -> Iterator[Machine]:
        import ray

        if time.monotonic() - self._looked_at > _LOOK_SECONDS:
            self._looked_at = time.monotonic()
            for node in alive_nodes():
                if node["NodeID"] not in self._met and self._spare["CPU"]:
                    self._meet(node)
        for id_, asked in list(self._checking.items()):
            if not ray.wait(asked, num_returns=len(asked), timeout=0)[1]:
                yield from self._checked(*self._met[id_][:2], self._checking.pop(id_))
        if self._checking.keys() & self._first and time.monotonic() - self._waiting_since > _QUEUE_SECONDS:
            self._say(
                "A node is slow to answer, or other work holds its cores or GPUs. It joins when it can."
            )
            self._waiting_since = float("inf")

    def _meet(self, node: dict[str, Any]) -> None:
        import ray
        from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

        share = {unit: min(spare, int(node["Resources"].get(unit, 0))) for unit, spare in self._spare.items()}
        self._spare = {unit: spare - share[unit] for unit, spare in self._spare.items()}
        there = NodeAffinitySchedulingStrategy(node["NodeID"], soft=False)
        keeper = ray.remote(num_cpus=share["CPU"], num_gpus=share["GPU"], scheduling_strategy=there)(
            _Keeper
        ).remote()
        describe = ray.remote(num_cpus=0, max_calls=1, scheduling_strategy=there)(describe_node)
        self._met[node["NodeID"]] = node, share, keeper
        self._checking[node["NodeID"]] = [describe.remote(*self._arguments), keeper.cards.remote()]

    def _checked(self, node: dict[str, Any], share: dict[str, int], asked: list[Any]) -> Iterator[Machine]:
        import ray

        machine = _machine(node, share["CPU"], [])
        try:
            try:
                found, machine.cards = ray.get(asked)
            except ray.exceptions.RayError as error:
                if self.is_lost(machine):
                    return
                cause = str(error).strip().splitlines()[-1]
                raise InputError(f"The node {machine.name} cannot run visitbench: {cause}") from None
            compare_node(machine.name, self._here, found, self._store)
        except InputError as error:
            if node["NodeID"] in self._first:
                raise
            self._say(f"{error} It is left out.")
            self._give_back(machine)
            return
        yield machine

    def is_lost(self, machine: Machine) -> bool:
        node = self._met[machine.node][0]
        if answers(node["NodeManagerAddress"], node["NodeManagerPort"]) and machine.node in (
            n["NodeID"] for n in alive_nodes()
        ):
            return False
        self._give_back(machine)
        return True

    def _give_back(self, machine: Machine) -> None:
        node, share, _ = self._met[machine.node]
        self._spare = {unit: spare + share[unit] for unit, spare in self._spare.items()}
        self._met[machine.node] = node, dict.fromkeys(share, 0), None
