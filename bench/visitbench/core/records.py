"""What every source yields: patients' visits in order, with their attributes and streams of events."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from visitbench.core import limits
from visitbench.core.errors import TaskUnavailableError, unknown
from visitbench.core.events import Events, Triples
from visitbench.core.ledger import Ledger
from visitbench.core.ragged import Ragged, spans
from visitbench.core.schema import Schema
from visitbench.core.words import counted

if TYPE_CHECKING:
    import pandas as pd

NEXT_VISIT = "next"
DAY = 86_400


@dataclass(frozen=True, eq=False)
class Records:
    visits: pd.DataFrame
    """A row for each visit, patient by patient and in order: `patient` and `visit` IDs, `start` and `end`."""
    streams: Mapping[str, Events]
    attributes: pd.DataFrame
    """A row for each visit. A column holds numbers or text."""
    constant: frozenset[str] = frozenset()
    """The attributes that belong to the patient, and so do not wait for a visit's end to be known."""
    texts: pd.Series | None = None
    """The notes. Their stream's codes are rows of this."""
    descriptions: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """The texts that describe each of the notes' labels."""
    dated: bool = False
    """Whether times are seconds since 1970, rather than numbers that only give an order."""
    shifted: bool = False
    """Whether each patient's dates are moved by an amount of their own, as in MIMIC."""
    published: bool = False
    """Whether the published protocol holds, under which all of an earlier visit is known."""
    trained: Schema | None = None
    """The schema of a model that is to score these patients."""
    new_patients: bool = False
    """Whether they are only to be scored, and so may lack targets."""
    ccs: Callable[[Sequence[str]], list[str | None]] = lambda codes: [None] * len(codes)
    """Gives the CCS category of each of these diagnosis codes, where it has one."""
    ledger: Ledger = field(default_factory=Ledger)

    def __len__(self) -> int:
        return len(self.visits)

    @cached_property
    def patients(self) -> np.ndarray:
        """Each visit's patient, numbered from 0."""
        patients = self.visits.patient.factorize()[0].astype(np.int32)
        limits.VISITS.check(np.bincount(patients).max(initial=0))
        return patients

    @cached_property
    def firsts(self) -> np.ndarray:
        """Each patient's first visit."""
        return np.flatnonzero(np.diff(self.patients, prepend=-1))

    @property
    def earlier(self) -> np.ndarray:
        """How many of the patient's visits come before each visit."""
        return np.arange(len(self)) - self.firsts[self.patients]

    @property
    def to_come(self) -> np.ndarray:
        """Whether each visit only stands for a new patient's next one."""
        return np.isinf(self.visits.start.to_numpy())

    def before(self, visits: np.ndarray) -> np.ndarray:
        """How many of these visits, given as a mask, the patient has before each visit."""
        running = np.cumsum(visits) - visits
        return running - running[self.firsts][self.patients]

    def total(self, visits: np.ndarray) -> np.ndarray:
        """How many of these visits, given as a mask, each visit's patient has."""
        return np.bincount(self.patients, visits).astype(int)[self.patients]

    def next_start(self, times: np.ndarray) -> np.ndarray:
        """For each visit, the first start of a later one that is not before its time here; ∞ if none."""
        return self._starts[self._due(np.arange(len(self)), times)]

    def attribute(self, name: str) -> pd.Series:
        """By its name in any letter case. New patients that lack it get missing values."""
        found = [column for column in self.attributes if plain_name(column) == plain_name(name)]
        if found or self.new_patients:
            return self.attributes.reindex(columns=found[:1] or [name]).iloc[:, 0]
        if self.attributes.columns.empty:
            raise TaskUnavailableError(f"Unknown attribute '{name}': the data has no attributes.")
        raise TaskUnavailableError(str(unknown("attribute", name, self.attributes.columns)))

    # Filters. Each notes what it dropped, for `bench cohort` and the report.

    def keep(self, step: str, wanted: np.ndarray | pd.Series, among: np.ndarray | None = None) -> np.ndarray:
        """The wanted visits among those still kept, as a mask. New patients may have none."""
        among = ~self.to_come if among is None else among
        kept = among & np.asarray(wanted, bool)
        if kept.any() or not self.new_patients:
            self.ledger.count(step, "visits", kept.sum(), among.sum())
        return kept

    def keep_patients(self, visits: np.ndarray, fewest: int) -> np.ndarray:
        """Those of these visits whose patient has at least so many of them."""
        counts = np.bincount(self.patients, visits)
        if not self.new_patients:
            step = f"with at least {counted(fewest, 'visit')} (cohort.min_visits)"
            self.ledger.count(step, "patients", (counts >= fewest).sum(), (counts > 0).sum())
        return visits & (counts >= fewest)[self.patients]

    # What a patient has had. An event counts from the first later visit that does not start before it.

    def new(self, events: Events) -> Events:
        """Each visit's codes that the patient had not had when it started."""
        return events.where(np.concatenate([visits < known for visits, _, known in self._known(events)]))

    def had(self, events: Events, visits: np.ndarray) -> Ragged:
        """The codes that the patient had had when each of these visits, given by number, started."""
        last = np.append(self.firsts[1:], len(self)) - 1

        def learning() -> Iterator[Triples]:
            for owners, codes, known in self._known(events):
                later = known <= last[self.patients[owners]]
                yield known[later], codes[later], np.zeros(later.sum(), bool)

        learned = Events.of(events.vocabulary, learning(), len(self)).codes
        starts = learned.offsets[self.firsts[self.patients[visits]]]
        lengths = learned.offsets[visits + 1] - starts
        width, parts = max(1, len(events.vocabulary)), []
        for part in np.array_split(np.arange(len(visits)), lengths.sum() // 1_000_000 + 1):
            keys = np.repeat(part * width, lengths[part]) + learned.values[spans(starts[part], lengths[part])]
            parts.append((np.sort(keys) % width).astype(np.int32))
        return Ragged.from_lengths(lengths, np.concatenate(parts))

    def _known(self, events: Events) -> Iterator[Triples]:
        """In parts: each event's visit, its code, and the first visit at which the patient has had it."""
        for part in events.parts(self.firsts):
            visits, codes = events.visits_of(part), events.codes.values[part]
            keys = self.patients[visits].astype(np.int64) * len(events.vocabulary) + codes
            distinct, groups = np.unique(keys, return_inverse=True)
            known = np.full(len(distinct), len(self))
            np.minimum.at(known, groups, self._due(visits, events.times[part]))
            yield visits, codes, known[groups]

    @cached_property
    def _starts(self) -> np.ndarray:
        """Each visit's start, with ∞ just past each patient's last."""
        starts = np.append(self.visits.start.to_numpy(), np.inf)
        starts[self.firsts] = np.inf
        return starts

    def _due(self, visits: np.ndarray, times: np.ndarray) -> np.ndarray:
        """For each event, the first later visit that may know of it, or the one past the patient's last."""
        due, late = visits + 1, np.arange(len(visits))
        while len(late := late[times[late] > self._starts[due[late]]]):
            due[late] += 1
        return due


def plain_name(name: str) -> str:
    """A header or an attribute's name, without differences of case, spacing or punctuation."""
    return "".join(filter(str.isalnum, name)).lower()
