"""Ray's workers, kept busy with the planner's trials until none is left."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from uuid import uuid4

import ray
from ray.exceptions import RayError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from visitbench.cluster.cards import no_card_works
from visitbench.cluster.nodes import Nodes
from visitbench.cluster.placing import Machine, Placed, Placer, Seat
from visitbench.cluster.resources import logical
from visitbench.cluster.worker import Order, Worker, cause_of_death
from visitbench.core.errors import InputError
from visitbench.core.model import is_built_in
from visitbench.planning.planner import Planner
from visitbench.planning.suite import Suite
from visitbench.results.session import scoring_of
from visitbench.store.records import Failure
from visitbench.trials.attempt import Outcome

_POLL_SECONDS = 0.5
_SPARE_WORKERS = 2
_CARD_SECONDS = 300


@dataclass(frozen=True, eq=False)
class _Process:
    actor: Any
    seat: Seat
    owner: str
    """The user's model that alone may run in it; empty for the built-in models."""


@dataclass(eq=False)
class _Out:
    placed: Placed
    processes: list[_Process]
    answers: list[Any]
    """Those still awaited."""
    ready: list[Any]
    since: float | None = None
    """When its workers had started."""


class Pool:
    def __init__(
        self, planner: Planner, suite: Suite, nodes: Nodes, scratch: Path, say: Callable[[str], None]
    ) -> None:
        self._planner = planner
        self._suite = suite
        self._nodes = nodes
        self._scratch = scratch
        self._placer = Placer(planner, suite, nodes.resources.gpus > 0, say)
        self._idle: list[_Process] = []
        self._out: list[_Out] = []
        self._actor = ray.remote(num_cpus=0)(Worker)

    def run(self) -> None:
        noted: list[_Out] = []
        try:
            while self._planner.has_work() or self._out:
                for machine in self._nodes.arrivals():
                    self._admit(machine)
                while self._placer.machines and (placed := self._placer.place()):
                    self._start(placed)
                if noted != self._out:
                    self._planner.note_running()
                    noted = list(self._out)
                self._collect()
        finally:
            for process in [*self._idle, *(process for out in self._out for process in out.processes)]:
                ray.kill(process.actor)

    def _admit(self, machine: Machine) -> None:
        """Each card runs a kernel before it gets a trial."""
        self._placer.machines.append(machine)
        trying = [] if logical() else [self._new(Seat(machine, card), "") for card in machine.cards]
        problems = {}
        for process, answer in [(process, process.actor.try_card.remote()) for process in trying]:
            try:
                problems[process] = ray.get(answer, timeout=_CARD_SECONDS)
            except RayError:
                problems[process] = "its worker hung or died when it tried a kernel"
        if problems and all(problems.values()) and len(self._placer.machines) == 1:
            raise InputError(no_card_works(problems[trying[0]]))
        for process, problem in problems.items():
            if problem:
                self._placer.retire(process.seat, problem)
                ray.kill(process.actor)
            else:
                self._idle.append(process)

    def _new(self, seat: Seat, owner: str) -> _Process:
        there = NodeAffinitySchedulingStrategy(seat.machine.node, soft=False)
        return _Process(
            self._actor.options(scheduling_strategy=there).remote(Path.cwd(), seat.card), seat, owner
        )

    def _process_for(self, seat: Seat, owner: str, alone: bool) -> _Process:
        """An idle one if any suits. Others are ended as far as they would crowd the machine or the card."""
        here = [process for process in self._idle if process.seat.machine is seat.machine]
        found = next((p for p in reversed(here) if (p.seat, p.owner) == (seat, owner)), None)
        others = [process for process in here if process is not found]
        busy = sum(own.machine is seat.machine for placed in self._placer.placed for own in placed.seats)
        surplus = others[: max(0, busy + len(others) - seat.machine.cpus - _SPARE_WORKERS)]
        for process in others:
            if process in surplus or (alone and process.seat == seat):
                self._idle.remove(process)
                ray.kill(process.actor)
        if found:
            self._idle.remove(found)
        return found or self._new(seat, owner)

    def _start(self, placed: Placed) -> None:
        job, seats = placed.job, placed.seats
        owner = "" if is_built_in(job.spec.model) else job.spec.model
        processes = [self._process_for(seat, owner, placed.kind == "heavy") for seat in seats]
        cuda = seats[0].card is not None and not logical()
        resampled = scoring_of(self._planner, job)
        meeting = self._scratch / uuid4().hex if seats[1:] else None
        ready = [process.actor.ready.remote() for process in processes]
        answers = [
            process.actor.work.remote(
                Order(job, self._planner.store, cuda, resampled, rank, len(seats), meeting)
            )
            for rank, process in enumerate(processes)
        ]
        self._out.append(_Out(placed, processes, answers, ready))

    def _collect(self) -> None:
        awaited = {answer: out for out in self._out for answer in out.answers}
        if not awaited:
            time.sleep(_POLL_SECONDS)
            return
        for answer in ray.wait(list(awaited), timeout=_POLL_SECONDS)[0]:
            out = awaited[answer]
            out.answers.remove(answer)
            try:
                outcome = ray.get(answer)
            except RayError:
                outcome = "died"
            if outcome != "done" or not out.answers:
                self._end(out, outcome)
        for out in [out for out in self._out if self._is_late(out)]:
            self._end(out, "timed out")

    def _is_late(self, out: _Out) -> bool:
        if self._suite.trial_minutes is None:
            return False
        if out.since is None and not ray.wait(out.ready, num_returns=len(out.ready), timeout=0)[1]:
            out.since = time.monotonic()
        return out.since is not None and time.monotonic() - out.since > 60 * self._suite.trial_minutes

    def _end(self, out: _Out, outcome: Outcome) -> None:
        """A failure ends its workers, since it may have left anything behind in them."""
        key, store = out.placed.job.spec.key, self._planner.store
        self._release(out, outcome == "done")
        machines = {seat.machine for seat in out.placed.seats}
        if lost := [machine for machine in machines if outcome == "died" and self._nodes.is_lost(machine)]:
            for machine in lost:
                self._lose(machine)
            return
        if outcome == "died":
            store.write_failure(key, cause_of_death(store, key))
        elif outcome == "timed out":
            store.write_failure(
                key, Failure(cause=f"It ran past trial_minutes ({self._suite.trial_minutes:g})")
            )
        self._placer.finish(out.placed, outcome)

    def _release(self, out: _Out, reuse: bool) -> None:
        self._out.remove(out)
        for process in out.processes:
            if reuse:
                self._idle.append(process)
            else:
                ray.kill(process.actor)

    def _lose(self, machine: Machine) -> None:
        lost = self._placer.lose(machine)
        for out in [out for out in self._out if out.placed in lost]:
            self._release(out, reuse=False)
        self._idle = [process for process in self._idle if process.seat.machine is not machine]
