"""A user's own table, with a row for each drug or note."""

import numpy as np
import pandas as pd

from visitbench.core.errors import InputError, TaskUnavailableError, unknown
from visitbench_cohorts import limits
from visitbench_cohorts.records import DrugRecords, NoteRecords
from visitbench_cohorts.sources.reader import Reader
from visitbench_cohorts.sources.visits import by_id
from visitbench_cohorts.tables.categories import folded, matching, one_line, one_spelling, stack
from visitbench_cohorts.tables.codes import identifiers
from visitbench_cohorts.tables.table import Table, open_table, tidy
from visitbench_cohorts.tables.times import times

_VISIT = "patient_id", "visit_id", "time"
_DRUGS = "atc", "ndc", "rxcui", "drug"
_ALL = (*_VISIT, *_DRUGS, "text", "labels")
_SWALLOWED_ROW = r"\n.*[,;\t|].*[,;\t|]"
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
            rows[name] = identifiers(table, rows[name])
        for name in [name for name in _DRUGS if name in rows]:
            table.refuse(matching(rows[name], r"\|"), "this cell lists several drugs. Give each a row.")
        for name in _VISIT[:2]:
            table.refuse(
                rows[name].isna(), "this cell is empty. Fill in merged cells, and remove any totals."
            )
        rows["time"] = times(table, rows.time, self.request.settings)
        if rows.time.hasnans:
            earliest = rows.groupby(["patient_id", "visit_id"]).time.transform("min")
            table.refuse(earliest.isna(), "no row of this visit has a time.")
        return rows.rename(columns={"patient_id": "patient", "visit_id": "visit"})

    def _all_rows(self, tables: list[Table], content: list[str]) -> pd.DataFrame:
        rows = stack([self._rows(table, content) for table in tables])
        self.count_rows(tables[0].path, len(rows))
        return rows

    def prescriptions(self) -> DrugRecords:
        tables = self._tables(_DRUGS)
        return by_id(self._all_rows(tables, tables[0].present(*_DRUGS)))

    def _descriptions(self, labels: list[str]) -> dict[str, tuple[str, ...]]:
        given: dict[str, tuple[str, ...]] = {}
        if path := self.source.tables.get("labels"):
            table = self.open(path, "label", "description")
            rows = table.read("label", "description").dropna()
            texts = one_line(rows.description.astype("str")).groupby(
                folded(identifiers(table, rows.label).astype("str"))
            )
            given = {label: tuple(sorted(set(group))) for label, group in texts}
        keys = folded(pd.Series(labels, dtype="str"))
        if path and not given.keys() & set(keys):
            raise InputError(f"{path.name} describes none of the labels that the notes have.")
        return {label: given.get(key, (label,)) for label, key in zip(labels, keys, strict=True)}

    def _labels(self, cells: pd.Series, tables: list[Table]) -> pd.Series:
        """A row for each label of each cell."""
        labels = tidy(cells.dropna().astype("str").str.split("|").explode().astype("str")).dropna()
        if labels.empty:
            raise InputError(f"No note in {tables[0].path.name} has a label, so there is nothing to learn.")
        labels = one_spelling(labels.str.replace(r"^(\d+)\.0$", r"\1", regex=True), np.ones(len(labels)))
        known = set(labels)
        limits.LABELS.check(len(known))
        for label in known:
            parts = [part.strip() for part in label.replace(";", ",").split(",")]
            if len(parts) > 1 and known.issuperset(parts):
                raise InputError(
                    f"{tables[0].path.name} joins labels with commas or semicolons. Join them with |."
                )
        return labels

    def notes(self, labelled: bool) -> NoteRecords:
        """A visit's notes are joined in order of time, and it has the labels of them all."""
        tables = self._tables(("text",))
        rows = self._all_rows(tables, ["text", "labels"] if labelled else ["text"])
        records = by_id(self.ledger.keep("with text", "notes", rows, rows.text.notna()))
        notes = records.rows.assign(time=rows.time).set_index("visit")
        shared = notes.index.duplicated(keep=False)
        several = notes[shared].reset_index().sort_values(["time", "text"]).drop_duplicates(["visit", "text"])
        joined = several.groupby("visit").text.agg("\n\n".join).astype("str")
        visits = records.visits.assign(text=pd.concat([notes.text[~shared], joined]))
        self.ledger.count("after joining each visit's notes", "notes", len(visits), len(notes))
        if not labelled:
            return NoteRecords(visits)
        labels = self._labels(notes.labels, tables)
        pairs = pd.DataFrame({"row": labels.index, "label": labels.array})
        return NoteRecords(visits, pairs, self._descriptions(list(labels.unique())))
