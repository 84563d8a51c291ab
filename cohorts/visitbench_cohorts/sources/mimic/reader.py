"""Each of MIMIC's streams."""

from functools import cached_property

import numpy as np
import pandas as pd

from visitbench.core.names import DIAGNOSES, DRUGS, NOTE_LABELS, NOTES, PROCEDURES
from visitbench_cohorts.sources.mimic.admissions import Mimic
from visitbench_cohorts.sources.mimic.phenotyping import phenotype_descriptions, phenotypes, single_icu_stays
from visitbench_cohorts.sources.mimic.reports import latest_reports
from visitbench_cohorts.sources.reader import UNITS, SourceData, missing
from visitbench_cohorts.tables.categories import as_column
from visitbench_cohorts.tables.codes import read_with_ids
from visitbench_cohorts.tables.times import StreamedTimes

_TABLES = {DRUGS: "prescriptions", DIAGNOSES: "diagnoses_icd", PROCEDURES: "procedures_icd"}


class MimicReader(Mimic):
    def read(self) -> SourceData:
        self.table("admissions")  # Its absence is the first thing to say.
        events = self.each_stream(self._stream)
        if NOTE_LABELS in self.wanted.needed:
            notes = events[NOTES]
            events[NOTES] = self.ledger.keep(
                "with diagnoses", "visits", notes, notes.visit.isin(events[NOTE_LABELS].visit)
            )
        self.note_release()
        descriptions = phenotype_descriptions(self.settings) if NOTE_LABELS in events else {}
        return SourceData(self.visits, events, self.attributes, frozenset({"sex"}), descriptions)

    def _stream(self, stream: str) -> pd.DataFrame:
        if stream == NOTES:
            return self._notes
        if stream == NOTE_LABELS:
            at_hand = _TABLES[DIAGNOSES] in self.source.tables and self.reference.at_hand("icd_ccs")
            if not (at_hand or stream in self.wanted.needed):
                raise missing(stream, "they need DIAGNOSES_ICD and the reference tables")
            rows = self._codes(DIAGNOSES).dropna(subset="code")
            rows = rows.assign(visit=self.place_of(rows.hadm_id))
            return phenotypes(self, rows[rows.visit.isin(self._notes.visit)])
        if _TABLES[stream] not in self.source.tables:
            raise missing(stream, f"the MIMIC data has no {_TABLES[stream].upper()} table")
        rows = self._drugs() if stream == DRUGS else self._codes(stream)
        self.count_rows(stream, self.source.tables[_TABLES[stream]], len(rows))
        self.sizes[stream] = len(rows)
        if stream != DRUGS:
            rows = self.ledger.keep("with a code", UNITS[stream], rows, rows.code.notna())
        return self.placed(rows, UNITS[stream])

    @cached_property
    def _notes(self) -> pd.DataFrame:
        notes = latest_reports(self)
        if self.settings.icu_filter and "icustays" in self.source.tables:
            return single_icu_stays(self, notes)
        return notes

    def _drugs(self) -> pd.DataFrame:
        table = self.table("prescriptions")
        names = "hadm_id", "ndc", *table.present("drug", "route")
        if self.protocol != "clean" or not (dated := table.present("starttime", "startdate")):
            return read_with_ids(table, *names).assign(time=np.nan)
        starts = StreamedTimes(dated[0])
        rows = read_with_ids(table, *names, starts.name, sift=starts)
        time = starts.read(table, rows.pop(starts.name), self.settings)
        return rows.assign(time=time)

    def _codes(self, stream: str) -> pd.DataFrame:
        """They are coded for billing at discharge, so they date from then."""
        table = self.table(_TABLES[stream])
        if "icd_code" in table:
            rows = read_with_ids(table, "hadm_id", "icd_code", "icd_version")
            return rows.set_axis(["hadm_id", "code", "version"], axis=1).assign(time=np.nan)
        rows = read_with_ids(table, "hadm_id", "icd9_code").set_axis(["hadm_id", "code"], axis=1)
        return rows.assign(version=as_column(pd.Series(0, rows.index), pd.Index(["9"])), time=np.nan)
