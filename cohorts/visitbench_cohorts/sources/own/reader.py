"""A user's streams, visits and patients."""

from contextlib import suppress
from functools import cached_property

import numpy as np
import pandas as pd

from visitbench.core import limits
from visitbench.core.errors import InputError, TaskUnavailableError
from visitbench.core.names import DIAGNOSES, DRUGS, NOTE_LABELS, NOTES
from visitbench.core.records import plain_name
from visitbench_cohorts.sources.own.files import DRUG_COLUMNS, IDS, MEPS_NOTICE, PATIENTS, VISITS, OwnFiles
from visitbench_cohorts.sources.own.labels import (
    Descriptions,
    as_written,
    describe,
    label_cells,
    labels_in,
    read_descriptions,
)
from visitbench_cohorts.sources.reader import UNITS, Reader, SourceData, missing
from visitbench_cohorts.sources.visits import KEY, NO_STAYS, gather
from visitbench_cohorts.tables.attributes import attribute_name, typed
from visitbench_cohorts.tables.categories import folded, matching, one_spelling, recode, stack, values_of
from visitbench_cohorts.tables.codes import drug_codes, identifiers
from visitbench_cohorts.tables.lists import joining, without_brackets
from visitbench_cohorts.tables.markup import visible_text
from visitbench_cohorts.tables.table import SourceTable
from visitbench_cohorts.tables.times import Clock

_SWALLOWED_ROW = r"\n.*[,;\t|].*[,;\t|]"
_SEVERAL_CODES = r"[|;]|,\s*[\w-]{4}"
_SEVERAL = "this cell lists several {}. Give each a row."
_ATTRIBUTE = "attribute "
"""Keeps an attribute's column apart from those of the visits."""


class OwnReader(Reader):
    def read(self) -> SourceData:
        self._name_source()
        streams = self.each_stream(self._stream)
        labelled = streams.pop(NOTE_LABELS, None) is not None
        stays = self._stays()
        spine = [name for name in self.wanted.needed if name in streams and streams[name].time.notna().any()]
        if stays.empty and not spine:
            stays = self._timed_visits()
        visits, events = gather(stays, streams, spine, self.ledger, dated=self._clock.dated)
        descriptions: Descriptions = {}
        if labelled:
            events[NOTE_LABELS], descriptions = self._labels(events[NOTES])
        own = visits.filter(like=_ATTRIBUTE).rename(columns=lambda name: name.removeprefix(_ATTRIBUTE))
        constant = self._of_patients(visits.patient).drop(columns=own.columns, errors="ignore")
        attributes = pd.concat([own, constant], axis=1)
        return SourceData(
            visits[list(NO_STAYS)], events, attributes, frozenset(constant), descriptions, self._clock.dated
        )

    def _name_source(self) -> None:
        if not any(path.name == MEPS_NOTICE for path in self.source.parts):
            self.ledger.source = "own table"
            return
        self.ledger.source = "MEPS"
        self.ledger.methods.append(
            "MEPS is a household survey: a visit was a year, and scores are unweighted."
        )
        if {DRUGS, DIAGNOSES} <= set(self.wanted.needed):
            self.ledger.caveats.append(
                "MEPS records many conditions by asking what a drug was for, so a year's own diagnoses give "
                "its drugs away."
            )

    @cached_property
    def _files(self) -> OwnFiles:
        return OwnFiles.of(self.source, self.settings.columns, self.settings.as_written)

    @cached_property
    def _clock(self) -> Clock:
        return Clock(
            self.settings, alone=sum(len(table.present("time", "end")) for table in self._files.tables) == 1
        )

    def _rows(self, table: SourceTable, role: str, ids: tuple[str, ...], content: list[str]) -> pd.DataFrame:
        """With sound IDs, named as in `SourceData`."""
        self._files.require(table, *ids, *content)
        self.ledger.files[table.path] = role
        rows = table.read(*ids, *content)
        for name in [name for name in (*ids, *DRUG_COLUMNS, "code") if name in rows]:
            table.doubt(
                matching(rows[name], _SWALLOWED_ROW), "this cell holds further rows. Is a quote not closed?"
            )
        for name in ids:
            rows[name] = identifiers(table, rows[name])
            table.refuse(
                rows[name].isna(), "this cell is empty. Fill in merged cells, and remove any totals."
            )
        return rows.rename(columns={"patient_id": "patient", "visit_id": "visit"})

    def _events(self, table: SourceTable, stream: str, content: list[str]) -> pd.DataFrame:
        listed = bool(self._files.named(VISITS))
        timed = "time" in table or (stream in (DRUGS, NOTES) and not listed)
        rows = self._rows(table, stream, IDS, ["time", *content] if timed else content)
        rows["time"] = self._clock.read(table, rows.time) if timed else np.nan
        if timed and not listed and rows.time.hasnans:
            table.refuse(rows.groupby(KEY).time.transform("min").isna(), "no row of this visit has a time.")
        return rows

    def _stream(self, stream: str) -> pd.DataFrame:
        if stream == NOTE_LABELS:
            if not self._labelled:
                raise missing(stream, "the notes have no such column")
            return pd.DataFrame()
        tables = self._files.holding(stream)
        read = {DRUGS: self._drugs, NOTES: self._notes}.get(stream, self._codes)
        rows = stack(read(stream, tables))
        self.count_rows(stream, tables[0].path, len(rows))
        if stream == DRUGS:
            return rows
        step, content = ("with text", rows.text) if stream == NOTES else ("with a code", rows.code)
        return self.ledger.keep(step, UNITS[stream], rows, content.notna())

    def _drugs(self, stream: str, tables: list[SourceTable]) -> list[pd.DataFrame]:
        content = tables[0].present(*DRUG_COLUMNS)
        frames = [self._events(table, stream, [*content, *tables[0].present("route")]) for table in tables]
        for table, rows in zip(tables, frames, strict=True):
            for name in content:
                rows[name] = drug_codes(table, without_brackets(table, rows[name]))
                table.doubt(
                    matching(rows[name], r"\|" if name == "drug" else _SEVERAL_CODES),
                    _SEVERAL.format("drugs"),
                )
        if "drug" in content and (content == ["drug"] or self.settings.drug_mapping == "none"):
            known = {name for rows in frames for name in folded(values_of(rows.drug))}
            for table, rows in zip(tables, frames, strict=True):
                several = joining(rows.drug, known, ";\n", every=False) | joining(rows.drug, known, ",")
                table.doubt(several, _SEVERAL.format("drugs"))
        return frames

    def _codes(self, stream: str, tables: list[SourceTable]) -> list[pd.DataFrame]:
        frames = []
        for table in tables:
            versions = tables[0].present("version", "icd_version")[:1]
            rows = self._events(table, stream, ["code", *versions]).rename(columns={"icd_version": "version"})
            rows["code"] = recode(without_brackets(table, rows.code), as_written)
            table.doubt(matching(rows.code, r"[|;]|^\w[\w.]+(?:, ?\w\d[\w.]+)+$"), _SEVERAL.format("codes"))
            frames.append(rows)
        return frames

    @property
    def _labelled(self) -> bool:
        if NOTE_LABELS not in self.wanted.optional:
            return NOTE_LABELS in self.wanted.all
        return all("labels" in table for table in self._files.holding(NOTES))

    @cached_property
    def _given(self) -> Descriptions:
        path = self.source.tables.get("labels")
        return read_descriptions(self.open(path, "label", "description")) if path else {}

    def _notes(self, stream: str, tables: list[SourceTable]) -> list[pd.DataFrame]:
        frames = [
            self._events(table, stream, ["text", "labels"] if self._labelled else ["text"])
            for table in tables
        ]
        for table, rows in zip(tables, frames, strict=True):
            rows["text"] = visible_text(table, rows.text)
        if not self._labelled:
            return frames
        cells = label_cells(tables, [rows.labels for rows in frames], self._given)
        return [rows.assign(labels=column) for rows, column in zip(frames, cells, strict=True)]

    def _labels(self, notes: pd.DataFrame) -> tuple[pd.DataFrame, Descriptions]:
        """A visit has the labels of all of its notes."""
        labels = labels_in(notes.set_index("visit").labels)
        if labels.empty and NOTE_LABELS in self.wanted.needed:
            raise InputError(
                f"No note in {self._files.holding(NOTES)[0].path.name} has a label, so there is nothing "
                "to learn."
            )
        labels = one_spelling(labels, np.ones(len(labels)))
        limits.LABELS.check(labels.nunique())
        path = self.source.tables.get("labels") if NOTE_LABELS in self.wanted.needed else None
        rows = pd.DataFrame({"visit": labels.index, "time": np.nan, "label": labels.array})
        return rows, describe(list(labels.unique()), self._given, path.name if path else None)

    def _described(self, role: str, ids: tuple[str, ...], times: tuple[str, ...]) -> pd.DataFrame:
        """The table of visits or of patients. Every other column is an attribute."""
        tables, frames = self._files.named(role), []
        for table in tables:
            timed = [*times[:1], *table.present(*times[1:])]
            taken = {plain_name(table.renamed.get(name, name)) for name in (*ids, *timed)}
            headers = [
                h
                for h in table.grid.headers
                if plain_name(h) not in {"", *taken} and not h.startswith("Unnamed:")
            ]
            rows = self._rows(table, role, ids, [*timed, *headers]).drop_duplicates()
            repeated = rows.duplicated(KEY[: len(ids)]).rename(ids[-1])
            table.refuse(repeated, f"an earlier row describes the same {role[:-1]} differently.")
            for name in timed:
                rows[name] = self._clock.read(table, rows[name])
            if times:
                table.refuse(rows.time.isna(), "this cell is empty.")
            found = {_ATTRIBUTE + attribute_name(header): typed(rows[header]) for header in headers}
            frames.append(
                rows[KEY[: len(ids)]].astype("str").assign(**{name: rows[name] for name in timed}, **found)
            )
        return pd.concat(frames, ignore_index=True)

    def _stays(self) -> pd.DataFrame:
        if not self._files.named(VISITS):
            return NO_STAYS
        rows = self._described(VISITS, IDS, ("time", "end")).rename(columns={"time": "start"})
        return rows.assign(end=rows.get("end", np.nan))

    def _timed_visits(self) -> pd.DataFrame:
        """Without a table of visits, the drugs or the notes give their times, even if they are no input."""
        for stream in (DRUGS, NOTES):
            with suppress(TaskUnavailableError):
                rows = stack([self._events(table, stream, []) for table in self._files.holding(stream)])
                visits = rows.groupby(KEY).time.agg(start="min", end="max").reset_index()
                return visits.astype(dict.fromkeys(KEY, "str"))
        raise missing(VISITS, "the data needs a table named visits, with patient_id, visit_id and time")

    def _of_patients(self, patients: pd.Series) -> pd.DataFrame:
        tables = self._files.named(PATIENTS)
        if not tables:
            return pd.DataFrame(index=patients.index)
        if "patient_id" not in tables[0]:
            self.ledger.caveats.append(
                "The table of patients was not read, since it has no column patient_id."
            )
            return pd.DataFrame(index=patients.index)
        rows = self._described(PATIENTS, IDS[:1], ()).drop_duplicates("patient").set_index("patient")
        return (
            rows.reindex(patients)
            .set_axis(patients.index)
            .rename(columns=lambda name: name.removeprefix(_ATTRIBUTE))
        )
