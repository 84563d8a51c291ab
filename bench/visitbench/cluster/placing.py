"""Which waiting trial goes to which machine and card. Nothing here imports Ray."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, partial

from visitbench.core.errors import RunStopped
from visitbench.planning.estimates import memory_needed
from visitbench.planning.planner import Kind, Planner
from visitbench.planning.suite import Suite
from visitbench.trials.attempt import Job, Outcome

_STRIKES = 2
_CUDA_BYTES = 1_500_000_000


@dataclass(eq=False)
class Machine:
    node: str
    """Ray's ID."""
    name: str
    cpus: int
    memory: int
    cards: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Seat:
    """A core of a machine, with or without one of its cards."""

    machine: Machine
    card: str | None = None

    def __str__(self) -> str:
        return f"GPU {self.card} of {self.machine.name}"


@dataclass(frozen=True, eq=False)
class Placed:
    job: Job
    kind: Kind
    seats: list[Seat]
    """Several where a trial trains on several cards."""
    memory: int


class Placer:
    """Heavy trials get whole cards, light ones share the rest, and spare cores take what needs no card."""

    def __init__(self, planner: Planner, suite: Suite, gpus: bool, say: Callable[[str], None]) -> None:
        self.machines: list[Machine] = []
        self.placed: list[Placed] = []
        self._planner, self._suite, self._gpus, self._say = planner, suite, gpus, say
        self._failed_on: dict[str, set[Seat]] = defaultdict(set)
        self._strikes: dict[Seat, int] = defaultdict(int)
        self._proven: set[Seat] = set()
        """The cards whose latest trial ended well."""
        self._deaths: dict[str, int] = defaultdict(int)
        self._memory = cache(partial(memory_needed, store=planner.store))

    @property
    def cards(self) -> list[Seat]:
        return [Seat(machine, card) for machine in self.machines for card in machine.cards]

    def place(self) -> Placed | None:
        """The next trial that can start now."""
        waiting = self._planner.waiting
        fewest = self._suite.gpus_per_trial if waiting("heavy") else min(1, waiting("light"))
        if self._gpus and len(self.cards) < fewest:
            raise RunStopped("Too few working GPUs are left.")
        found = (self._on_cards() or self._on_core("cpu")) if self._gpus else self._on_core(None)
        if found:
            self.placed.append(found)
        return found

    def _on(self, card: Seat) -> list[Placed]:
        return [placed for placed in self.placed if card in placed.seats]

    def _free_cores(self, machine: Machine) -> int:
        return machine.cpus - sum(seat.machine is machine for placed in self.placed for seat in placed.seats)

    def _on_cards(self) -> Placed | None:
        cards = sorted(self.cards, key=lambda card: len(self._on(card)))
        width = self._suite.gpus_per_trial
        idle = [card for card in cards if not self._on(card)]
        for first in range(len(idle) - width + 1):
            if found := self._take("heavy", idle[first : first + width]):
                return found
        # The emptiest cards are left to drain for the heavy trials that wait, unless those have failed there.
        shared = [card for card in cards if all(placed.kind == "light" for placed in self._on(card))]
        awaited = self._planner.waiting("heavy") * width if self.placed else 0
        for card in shared[awaited:]:
            if len(self._on(card)) < self._suite.trials_per_gpu and (found := self._take("light", [card])):
                return found
        return None

    def _on_core(self, kind: Kind | None) -> Placed | None:
        for machine in sorted(self.machines, key=lambda machine: -self._free_cores(machine)):
            # An idle card keeps a core while a running trial may still lead to work for it.
            kept = 0
            if self._planner.run.search != "none" and any(placed.kind != "cpu" for placed in self.placed):
                kept = sum(not self._on(card) for card in self.cards if card.machine is machine)
            if self._free_cores(machine) > kept and (found := self._take(kind, [Seat(machine)])):
                return found
        return None

    def _take(self, kind: Kind | None, seats: list[Seat]) -> Placed | None:
        machines = [seat.machine for seat in seats]
        if any(self._free_cores(machine) < machines.count(machine) for machine in machines):
            return None
        used = {
            machine: sum(p.memory for p in self.placed for seat in p.seats if seat.machine is machine)
            for machine in machines
        }

        def suits(job: Job) -> bool:
            failed_on = self._failed_on.get(job.spec.key, set())
            memory = self._memory_of(job, seats[0])
            if failed_on.intersection(seats) and len(set(self.cards) - failed_on) >= len(seats):
                return False
            return all(not taken or taken + memory <= machine.memory for machine, taken in used.items())

        job = self._planner.take(kind, suits)
        return Placed(job, kind or "cpu", seats, self._memory_of(job, seats[0])) if job else None

    def _memory_of(self, job: Job, seat: Seat) -> int:
        """A trial whose worker died may have wanted more, so it gets fewer neighbours."""
        usual = self._memory(self._planner.search_of(job.spec.key))
        if seat.card is not None:
            usual += _CUDA_BYTES
        return usual * 2 ** self._deaths.get(job.spec.key, 0)

    def finish(self, placed: Placed, outcome: Outcome) -> None:
        """A failure may be the card's, so the trial first tries another without losing an attempt."""
        self.placed.remove(placed)
        key = placed.job.spec.key
        cards = {seat for seat in placed.seats if seat.card is not None}
        failed_on = self._failed_on[key]
        if outcome == "done":
            self._proven |= cards
            for card in cards:
                self._strikes[card] = 0
            for card in self._failed_on.pop(key) - cards - self._proven:
                self._strike(card)
        elif cards and outcome in ("failed", "died", "out of memory"):
            doubted = not failed_on or self._proven.isdisjoint(cards)
            failed_on |= cards
            self._proven -= cards
            if doubted and set(self.cards) - failed_on:
                self._planner.take_back(key)
                return
            if outcome == "out of memory":
                failed_on.clear()  # It now runs in more parts, so a success says nothing of these cards.
        self._deaths[key] += outcome == "died"
        self._planner.finish(key, outcome)

    def _strike(self, card: Seat) -> None:
        self._strikes[card] += 1
        if self._strikes[card] >= _STRIKES and len(self.cards) > self._suite.gpus_per_trial:
            self.retire(card, "trials that failed on it ran on other cards, so it is full or faulty")

    def retire(self, card: Seat, reason: str) -> None:
        if card.card in card.machine.cards:
            card.machine.cards.remove(card.card)
            self._say(f"{card} gets no more trials: {reason}.")

    def lose(self, machine: Machine) -> list[Placed]:
        """Its trials go back to the others."""
        lost = [placed for placed in self.placed if any(seat.machine is machine for seat in placed.seats)]
        self.machines.remove(machine)
        for placed in lost:
            self.placed.remove(placed)
            self._planner.take_back(placed.job.spec.key)
        self._say(f"The node {machine.name} is lost. Its trials go to the others.")
        return lost
