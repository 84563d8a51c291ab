"""What the readers share."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path

import pandas as pd

from visitbench.core.errors import EmptyCohortError, TaskUnavailableError
from visitbench.core.ledger import Ledger
from visitbench.core.names import DIAGNOSES, DRUGS, NOTE_LABELS, NOTES, PROCEDURES, Protocol
from visitbench.core.settings import SourceSettings
from visitbench_cohorts.formats import Source, table_name
from visitbench_cohorts.reference.lookup import Reference
from visitbench_cohorts.tables.table import SourceTable, open_table

UNITS = {
    DRUGS: "drug rows",
    DIAGNOSES: "diagnosis rows",
    PROCEDURES: "procedure rows",
    NOTES: "notes",
    NOTE_LABELS: "labels",
}


def missing(stream: str, cause: str) -> TaskUnavailableError:
    return TaskUnavailableError(f"No {'prescriptions' if stream == DRUGS else stream}: {cause}.")


@dataclass(frozen=True)
class Wanted:
    """The streams to read."""

    needed: tuple[str, ...]
    """These decide the examples. Only their rows can make a visit that no table of visits lists."""
    offered: tuple[str, ...] = ()
    optional: tuple[str, ...] = ()
    """Read if the data has them."""

    @property
    def all(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys((*self.needed, *self.offered, *self.optional)))


@dataclass(frozen=True)
class SourceData:
    """What a source read, before its visits are ordered and its codes are mapped."""

    visits: pd.DataFrame
    """`patient` and `visit` IDs, `start`, and `end`, which may be missing."""
    events: dict[str, pd.DataFrame]
    """By stream, a row for each event: `visit`, a position in `visits`, and `time`, which may be missing.

    Drugs have `atc`, `ndc`, `rxcui` or `name` to map, and may have `drug`, the data's own word, and `route`.
    Diagnoses and procedures have `code` and may have `version`. Notes have `text`, and their labels `label`.
    """
    attributes: pd.DataFrame
    """A row for each visit."""
    constant: frozenset[str] = frozenset()
    """The attributes that belong to the patient."""
    descriptions: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """Every label of the notes, true of any visit or not, with the texts that describe it."""
    dated: bool = True


@dataclass
class Reader(ABC):
    source: Source
    wanted: Wanted
    settings: SourceSettings
    protocol: Protocol
    reference: Reference
    ledger: Ledger

    @abstractmethod
    def read(self) -> SourceData: ...

    def each_stream(self, read: Callable[[str], pd.DataFrame]) -> dict[str, pd.DataFrame]:
        """`read` raises `missing` for a stream that the data lacks."""
        found = {}
        for stream in self.wanted.all:
            try:
                found[stream] = read(stream)
            except (TaskUnavailableError, EmptyCohortError):
                if stream in (*self.wanted.needed, *self.wanted.offered):
                    raise
        return found

    def open(self, path: Path, *expected: str, role: str = "") -> SourceTable:
        self.ledger.files[path] = role or table_name(path) or ""
        return replace(open_table(path, expected), as_written=self.settings.as_written)

    def count_rows(self, stream: str, path: Path, count: int) -> None:
        """The first step of every stream."""
        if not count:
            raise missing(stream, f"{path.name} has no rows")
        self.ledger.count("in the data", UNITS[stream], count)
