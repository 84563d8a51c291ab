"""Which of a user's files holds what. Drugs and notes are told by their columns, and the rest by name."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from visitbench.core.errors import InputError, TaskUnavailableError, unknown
from visitbench.core.names import DIAGNOSES, DRUGS, NOTES, PROCEDURES
from visitbench_cohorts.formats import Source, table_name
from visitbench_cohorts.sources.reader import missing
from visitbench_cohorts.tables.table import SourceTable, open_table

IDS = "patient_id", "visit_id"
DRUG_COLUMNS = "atc", "ndc", "rxcui", "drug"
COLUMNS = (*IDS, "time", "end", *DRUG_COLUMNS, "route", "text", "labels", "code", "version")
RENAME = "If a header differs, name it, as in --set cohort.columns.patient_id=MRN."
VISITS, PATIENTS = "visits", "patients"
MEPS_NOTICE = "MEPS-TERMS.txt"
"""The file by which a folder from `bench data meps` is known."""
_BY_COLUMNS = {DRUGS: DRUG_COLUMNS, NOTES: ("text",)}


def _opened(paths: Sequence[Path], source: Source, renamed: Mapping[str, str]) -> list[SourceTable]:
    """A folder of several tables, none of them with the IDs, is some other kind of data."""
    tables, errors = [], []
    for path in paths:
        try:
            tables.append(open_table(path, (*COLUMNS, "hadm_id"), renamed))
        except InputError as error:
            errors.append(error)
    if len(paths) > 1 and not (
        source.named or renamed or any(table.present(*IDS, "hadm_id") for table in tables)
    ):
        raise InputError(
            f"The folder {paths[0].parent} is not MIMIC, OMOP, MEDS or n2c2, and none of its {len(paths)} "
            f"tables has a column patient_id or visit_id. {RENAME}"
        )
    if errors:
        raise errors[0]
    return tables


@dataclass(frozen=True)
class OwnFiles:
    tables: list[SourceTable]
    source: Source
    renamed: Mapping[str, str]

    @classmethod
    def of(cls, source: Source, renamed: Mapping[str, str], as_written: Collection[str]) -> "OwnFiles":
        if strange := renamed.keys() - set(COLUMNS):
            raise unknown("column in cohort.columns", min(strange), COLUMNS)
        # A folder may hold other files, such as a README.txt.
        paths = [
            path for path in source.parts if path in source.named or path.suffix != ".txt"
        ] or source.parts
        tables = [replace(table, as_written=as_written) for table in _opened(paths, source, renamed)]
        for name in as_written:
            if not any(name in table for table in tables):
                raise InputError(f"cohort.as_written names '{name}', and the data has no such column.")
        for name, header in renamed.items():
            if not any(name in table for table in tables):
                where = tables[0].path.name if len(tables) == 1 else "The data"
                raise InputError(f"{where} has no column '{header}', which cohort.columns.{name} names.")
        # A header that is renamed in one file may have its usual name in another.
        tables = [
            replace(table, renamed={name: renamed[name] for name in table.present(*renamed)})
            for table in tables
        ]
        return cls(tables, source, renamed)

    def named(self, name: str) -> list[SourceTable]:
        """The tables of visits, patients, diagnoses or procedures."""
        tables = [table for table in self.tables if table_name(table.path) == name]
        if name in (VISITS, PATIENTS):
            tables = [table for table in tables if not table.present(*DRUG_COLUMNS, "text")]
        return self._one_unless_given(name, tables)

    def holding(self, stream: str) -> list[SourceTable]:
        """A stream's tables, or else the error that says why there are none."""
        if stream not in _BY_COLUMNS:
            if tables := self.named(stream):
                return tables
            raise missing(stream, f"the data has no table named {stream}, with patient_id, visit_id and code")
        columns = _BY_COLUMNS[stream]
        usual = "prescriptions" if stream == DRUGS else stream
        others = [
            table
            for table in self.tables
            if table_name(table.path) not in (DIAGNOSES, PROCEDURES) or "code" not in table
        ]
        if tables := [table for table in others if table.present(*columns)]:
            return self._one_unless_given(usual, tables)
        likeliest = max(
            self.tables, key=lambda table: (table_name(table.path) == usual, len(table.present(*COLUMNS)))
        )
        self.require(likeliest, *IDS)
        wanted = ", ".join(f"'{self.renamed.get(name, name)}'" for name in columns)
        lacking = "none of the columns" if len(columns) > 1 else "no column"
        error = missing(stream, f"{likeliest.path.name} has {lacking} {wanted}. {RENAME[:-1]}")
        has_other = (
            len(self.tables) > 1 or likeliest.present(*DRUG_COLUMNS, "text", "code") or self.named(VISITS)
        )
        raise TaskUnavailableError(str(error)) if has_other else InputError(str(error))

    def _one_unless_given(self, what: str, tables: list[SourceTable]) -> list[SourceTable]:
        if len(found := [table.path.name for table in tables if table.path not in self.source.named]) > 1:
            raise InputError(
                f"Several tables may hold the {what}: {', '.join(found)}. Name each with --data."
            )
        return tables

    @staticmethod
    def require(table: SourceTable, *names: str) -> None:
        mimic = (
            "For MIMIC, give the folder that also holds the ADMISSIONS table. " if "hadm_id" in table else ""
        )
        table.require(*names, advice=mimic + RENAME)
