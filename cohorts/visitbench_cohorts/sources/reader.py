"""What the readers share."""

from dataclasses import dataclass
from pathlib import Path

from visitbench.core.errors import TaskUnavailableError
from visitbench.core.loading import resolve
from visitbench.core.summary import CohortRequest
from visitbench_cohorts.formats import Source
from visitbench_cohorts.ledger import Ledger
from visitbench_cohorts.records import DrugRecords, NoteRecords
from visitbench_cohorts.reference.lookup import Reference
from visitbench_cohorts.tables.table import Table, open_table


@dataclass
class Reader:
    """A source overrides the tasks that it has data for."""

    source: Source
    request: CohortRequest
    reference: Reference
    ledger: Ledger

    def prescriptions(self) -> DrugRecords:
        raise TaskUnavailableError("No prescriptions: this kind of data has only notes.")

    def notes(self, labelled: bool) -> NoteRecords:
        raise TaskUnavailableError("No notes: only prescriptions are read from this kind of data.")

    def open(self, path: Path, *expected: str) -> Table:
        self.ledger.files.append(path)
        return open_table(path, expected)

    def count_rows(self, path: Path, count: int) -> None:
        """The first step of every cohort."""
        if not count:
            raise TaskUnavailableError(f"No {self.request.task}: {path.name} has no rows.")
        self.ledger.count("in the data", "notes" if self.request.task == "notes" else "rows", count)


def reader_for(source: Source, request: CohortRequest) -> Reader:
    reader = resolve(f"visitbench_cohorts.sources.{source.reader}:{source.reader.title()}Reader")
    return reader(source, request, Reference(request), Ledger())
