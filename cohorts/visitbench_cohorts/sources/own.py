"""A user's own table, with a row for each drug or note."""

import numpy as np
import pandas as pd

from visitbench.core.errors import InputError, TaskUnavailableError, unknown
from visitbench_cohorts import limits
from visitbench_cohorts.records import DrugRecords, NoteRecords
from visitbench_cohorts.sources.labels import (
    Descriptions,
    describe,
    label_cells,
    labels_in,
    read_descriptions,
)
from visitbench_cohorts.sources.reader import Reader
from visitbench_cohorts.sources.visits import by_id
from visitbench_cohorts.tables.categories import folded, matching, one_spelling, stack, values_of
from visitbench_cohorts.tables.codes import identifiers
from visitbench_cohorts.tables.lists import joining, without_brackets
from visitbench_cohorts.tables.table import Table, open_table
from visitbench_cohorts.tables.times import times_on_one_scale

_VISIT = "patient_id", "visit_id", "time"
_DRUGS = "atc", "ndc", "rxcui", "drug"
_ALL = (*_VISIT, *_DRUGS, "route", "text", "labels")
_SWALLOWED_ROW = r"\n.*[,;\t|].*[,;\t|]"
_SEVERAL_CODES = r"[|;]|,\s*[\w-]{4}"
_SEVERAL_DRUGS = "this cell lists several drugs. Give each a row."
_RENAME = "If a header differs, name it, as in --set cohort.columns.patient_id=MRN."


class OwnReader(Reader):
    def _tables(self, content: tuple[str, ...]) -> list[Table]:
        """The tables that have one of these columns."""
        renamed, task = self.request.settings.columns, self.request.task
        for name in renamed.keys() - set(_ALL):
            raise unknown("column in cohort.columns", name, _ALL)
        # A folder may hold other files, such as a README.txt.
        paths = [path for path in self.source.parts if path in self.request.data or path.suffix != ".txt"]
        opened = [open_table(path, (*_ALL, "hadm_id"), renamed) for path in paths or self.source.parts]
        tables = [table for table in opened if table.present(*content)]
        if len(found := [table.path.name for table in tables if table.path not in self.request.data]) > 1:
            raise InputError(
                f"Several tables may hold the {task}: {', '.join(found)}. Name each with --data."
            )
        for table in tables or [max(opened, key=lambda table: len(table.present(*_ALL)))]:
            mimic = "For MIMIC, give the folder that also holds the ADMISSIONS table. " * ("hadm_id" in table)
            table.require(*_VISIT, advice=mimic + _RENAME)
            if not tables:
                error = TaskUnavailableError if table.present(*_DRUGS, "text") else InputError
                wanted = ", ".join(f"'{renamed.get(name, name)}'" for name in content)
                lacking = "none of the columns" if content[1:] else "no column"
                raise error(f"No {task}: {table.path.name} has {lacking} {wanted}. {_RENAME}")
        self.ledger.source = "own table"
        self.ledger.files += [table.path for table in tables]
        return tables

    def _rows(self, table: Table, content: list[str]) -> pd.DataFrame:
        table.require(*content, advice=_RENAME)
        rows = table.read(*_VISIT, *content)
        for name in [name for name in ("patient_id", "visit_id", *_DRUGS) if name in rows]:
            table.refuse(
                matching(rows[name], _SWALLOWED_ROW), "this cell holds further rows. Is a quote not closed?"
            )
            cells = without_brackets(table, rows[name]) if name in _DRUGS else rows[name]
            rows[name] = identifiers(table, cells)
        for name in [name for name in _DRUGS if name in rows]:
            table.refuse(matching(rows[name], r"\|" if name == "drug" else _SEVERAL_CODES), _SEVERAL_DRUGS)
        for name in _VISIT[:2]:
            table.refuse(
                rows[name].isna(), "this cell is empty. Fill in merged cells, and remove any totals."
            )
        return rows.rename(columns={"patient_id": "patient", "visit_id": "visit"})

    def _joined(self, tables: list[Table], frames: list[pd.DataFrame]) -> pd.DataFrame:
        times = times_on_one_scale(tables, [rows.time for rows in frames], self.request.settings)
        for table, rows, time in zip(tables, frames, times, strict=True):
            rows["time"] = time
            if time.hasnans:
                earliest = rows.groupby(["patient", "visit"]).time.transform("min")
                table.refuse(earliest.isna(), "no row of this visit has a time.")
        rows = stack(frames)
        self.count_rows(tables[0].path, len(rows))
        return rows

    def prescriptions(self) -> DrugRecords:
        tables = self._tables(_DRUGS)
        content = tables[0].present(*_DRUGS)
        frames = [self._rows(table, [*content, *tables[0].present("route")]) for table in tables]
        if "drug" in content and (content == ["drug"] or self.request.settings.drug_mapping == "none"):
            known = {name for rows in frames for name in folded(values_of(rows.drug))}
            for table, rows in zip(tables, frames, strict=True):
                several = joining(rows.drug, known, ";\n", every=False) | joining(rows.drug, known, ",")
                table.refuse(several, _SEVERAL_DRUGS)
        return by_id(self._joined(tables, frames))

    def notes(self, labelled: bool) -> NoteRecords:
        """A visit's notes are joined in order of time, and it has the labels of them all."""
        tables = self._tables(("text",))
        frames = [self._rows(table, ["text", "labels"] if labelled else ["text"]) for table in tables]
        path = self.source.tables.get("labels")
        given: Descriptions = {}
        if labelled:
            given = read_descriptions(self.open(path, "label", "description")) if path else {}
            cells = label_cells(tables, [rows.labels for rows in frames], given)
            frames = [rows.assign(labels=column) for rows, column in zip(frames, cells, strict=True)]
        rows = self._joined(tables, frames)
        records = by_id(self.ledger.keep("with text", "notes", rows, rows.text.notna()))
        notes = records.rows.assign(time=rows.time).set_index("visit")
        shared = notes.index.duplicated(keep=False)
        several = notes[shared].reset_index().sort_values(["time", "text"]).drop_duplicates(["visit", "text"])
        joined = several.groupby("visit").text.agg("\n\n".join).astype("str")
        visits = records.visits.assign(text=pd.concat([notes.text[~shared], joined]))
        self.ledger.count("after joining each visit's notes", "notes", len(visits), len(notes))
        if not labelled:
            return NoteRecords(visits)
        labels = labels_in(notes.labels)
        if labels.empty:
            raise InputError(f"No note in {tables[0].path.name} has a label, so there is nothing to learn.")
        labels = one_spelling(labels, np.ones(len(labels)))
        limits.LABELS.check(labels.nunique())
        pairs = pd.DataFrame({"row": labels.index, "label": labels.array})
        return NoteRecords(visits, pairs, describe(list(labels.unique()), given, path.name if path else None))
