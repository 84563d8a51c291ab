"""MEDS's events as streams, visits and attributes."""

import re
from collections.abc import Callable
from functools import cached_property, partial
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from visitbench.core.names import DRUGS
from visitbench_cohorts.sources import people
from visitbench_cohorts.sources.meds import codes
from visitbench_cohorts.sources.reader import UNITS, Reader, SourceData, missing
from visitbench_cohorts.sources.visits import NO_STAYS, gather_coded
from visitbench_cohorts.tables.categories import matching, recode, spread, stack, values_of
from visitbench_cohorts.tables.times import times

_VISIT_IDS = "hadm_id", "visit_id", "visit_occurrence_id", "encounter_id"
_ADMISSION = "(?:HOSPITAL_|MIMIC_IV_)?ADMISSION(?:/|$)|Visit/(?!.*//end$)"
_DISCHARGE = "(?:HOSPITAL_)?DISCHARGE(?:/|$)|Visit/.*//end$"
_SEX, _BIRTH, _DEATH = "(?:(?:MIMIC_IV_)?GENDER|SEX)//?", "MEDS_BIRTH$", "MEDS_DEATH$"
_FATAL = "(?:HOSPITAL_)?DISCHARGE//(?:DIED|EXPIRED)(?:/|$)"
_COLUMNS = "route", "race", "insurance", "table", "table_name"


def _wanted(pattern: str, tables: list[str], batch: pa.RecordBatch) -> pa.RecordBatch:
    found = batch["code"].dictionary_encode()
    of_codes = [bool(re.match(pattern, code or "", re.I)) for code in found.dictionary.to_pylist()]
    wanted = pa.array(of_codes, pa.bool_()).take(found.indices).fill_null(False)
    for name in {"table", "table_name"}.intersection(batch.column_names):
        wanted = pc.or_(wanted, pc.is_in(batch[name].cast(pa.string()), pa.array(tables, pa.string())))
    return batch.filter(wanted)


def _instead(new: pd.Series, old: pd.Series) -> pd.Series:
    return new


def _are(events: pd.DataFrame, pattern: str) -> pd.Series:
    return matching(events.code, f"^(?:{pattern})")


def _part(column: pd.Series, layout: str) -> pd.Series:
    def extract(values: pd.Series) -> pd.Series:
        parts = values.str.extract(f"(?i)^{layout}")[0]
        return parts.mask(parts == "UNK")

    return recode(column, extract)


def _nested_ends(starts: pd.DataFrame, ends: pd.DataFrame) -> pd.Series:
    """Admissions and discharges paired like brackets. Two at the same moment cancel out."""
    key = ["patient", "time"]
    events = pd.concat([starts.drop_duplicates(key), ends.drop_duplicates(key)])
    events = events.drop_duplicates(key, keep=False).sort_values("time")
    waiting: dict[str, list[int]] = {}
    found = {}
    for row, patient, time, starting in (
        events[key].assign(start=events.index.isin(starts.index)).itertuples()
    ):
        if starting:
            waiting.setdefault(patient, []).append(row)
        elif waiting.get(patient):
            found[waiting[patient].pop()] = time
    return pd.Series(found, dtype=float).reindex(starts.index)


def _stays(events: pd.DataFrame) -> pd.DataFrame:
    """An admission lasts until its own discharge, or else the next. Without an ID, its time names it."""
    starts, ends = (
        events[_are(events, kind) & events.time.notna()]
        .astype({"patient": "str", "visit": "str"})
        .sort_values("time")
        for kind in (_ADMISSION, _DISCHARGE)
    )
    last = ends.groupby(["patient", "visit"]).time.max().rename("end")
    own = starts.until.fillna(starts.join(last, on=["patient", "visit"]).end).fillna(
        _nested_ends(starts, ends)
    )
    ends = ends[["patient", "time"]].assign(end=ends.time)
    stays = pd.merge_asof(
        starts, ends, on="time", by="patient", direction="forward", allow_exact_matches=False
    )
    stays["end"] = own.reset_index(drop=True).fillna(stays.end)
    names = pd.to_datetime(stays.time.round(), unit="s").dt.strftime("%Y-%m-%dT%H:%M:%S")
    return stays.assign(visit=stays.visit.fillna(names)).rename(columns={"time": "start"})


class MedsReader(Reader):
    def read(self) -> SourceData:
        self.ledger.source = "MEDS"
        streams, stays = self.each_stream(self._stream), _stays(self._events)
        if stays.empty and not self.wanted.needed:
            raise missing("visits", "no MEDS code starts with HOSPITAL_ADMISSION or ADMISSION")
        visits, events = gather_coded(stays, streams, self.wanted.needed, self.ledger, timed=True)
        return SourceData(visits[list(NO_STAYS)], events, self._attributes(visits), frozenset({"sex"}))

    @cached_property
    def _events(self) -> pd.DataFrame:
        return stack(list(map(self._shard, self.source.parts)))

    def _shard(self, shard: Path) -> pd.DataFrame:
        table = self.open(shard, "code", role="shards")
        # Before version 0.3.3, the subject was called the patient.
        subject = "patient_id" if "patient_id" in table else "subject_id"
        ids = table.present(*_VISIT_IDS)[:1]
        streams = [name for name in self.wanted.all if name in codes.KINDS]
        pattern = "|".join(
            [*map(codes.KINDS.__getitem__, streams), _ADMISSION, _DISCHARGE, _SEX, _BIRTH, _DEATH]
        )
        sift = partial(_wanted, pattern, [codes.TABLES[stream] for stream in streams])
        rows = table.read(subject, "time", "code", *ids, *table.present(*_COLUMNS, "end"), sift=sift)
        table.refuse(rows[subject].isna(), "this cell is empty.")
        blank = recode(rows.code, lambda values: values.where(values == ""))
        time = times(table, rows.time, self.settings, dates_only=True)
        events = {
            "patient": rows[subject],
            "visit": rows[ids[0]] if ids else blank,
            "time": time,
            "code": rows.code,
            "until": times(table, rows.end, self.settings, dates_only=True)
            if "end" in rows
            else float("nan"),
        }
        return pd.DataFrame(events | {name: rows.get(name, blank) for name in _COLUMNS})

    @cached_property
    def _metadata(self) -> pd.DataFrame:
        columns = ["code", "description", "parent_codes"]
        if not (path := self.source.tables.get("codes")):
            return pd.DataFrame(columns=columns)
        table = self.open(path, "code")
        return table.read("code", *table.present(*columns[1:])).reindex(columns=columns)

    def _entries(self, distinct: pd.Series) -> list[codes.Described]:
        rows, known = self._metadata[self._metadata.code.isin(distinct)], {}
        for code, description, parents in rows.astype("str").fillna("").itertuples(index=False):
            known[code] = codes.Described(code, description, "" if "|" in parents else parents)
        return [known.get(code) or codes.Described(code) for code in distinct]

    def _meanings(
        self, events: pd.DataFrame, read: Callable[[codes.Described], dict[str, str]], *names: str
    ) -> pd.DataFrame:
        """The events with these columns, each read once for each distinct code."""
        column = events.code.cat.remove_unused_categories()
        found = pd.DataFrame(map(read, self._entries(values_of(column))), columns=names, dtype="str")
        columns = {name: recode(column, partial(_instead, found[name])) for name in names}
        return events[["patient", "visit", "time"]].assign(**columns)

    def _stream(self, stream: str) -> pd.DataFrame:
        if stream not in codes.KINDS:
            raise missing(stream, "only drugs, diagnoses and procedures are read from MEDS")
        events, unit = self._events, UNITS[stream]
        from_table = events.table.isin([codes.TABLES[stream]]) | events.table_name.isin(
            [codes.TABLES[stream]]
        )
        elsewhere = events.table.isin(codes.TABLES.values()) | events.table_name.isin(codes.TABLES.values())
        events = events[from_table | (_are(events, codes.KINDS[stream]) & ~elsewhere)]
        if events.empty:
            raise missing(stream, f"no MEDS code starts with {codes.BEGINNINGS[stream]}")
        self.ledger.count("in the data", unit, len(events))
        if stream != DRUGS:
            rows = self._meanings(events, codes.condition, "code", "version")
            return self.ledger.keep(
                "with a code, and not an end", unit, rows, rows.code.notna() & ~_are(events, codes.ENDING)
            )
        if (infused := _are(events, codes.INFUSION)).any():
            events = self.ledger.keep("other than ICU infusions", unit, events, ~infused)
        given = spread(events.code, values_of(events.code).map(codes.is_given).astype(bool), False)
        events = self.ledger.keep("that order or give a dose", unit, events, given)
        rows = self._meanings(events, codes.drug, "atc", "ndc", "rxcui", "name", "route")
        return rows.assign(drug=rows.name, route=events.route if events.route.notna().any() else rows.route)

    def _attributes(self, visits: pd.DataFrame) -> pd.DataFrame:
        def of_patient(kind: str, column: str) -> pd.Series:
            rows = self._events[_are(self._events, kind)].drop_duplicates("patient")
            values = rows.time if column == "time" else _part(rows.code, f"{kind}(.+)").astype("str")
            return values.set_axis(rows.patient.astype("str")).reindex(visits.patient).set_axis(visits.index)

        found = {
            "age": people.age((visits.start - of_patient(_BIRTH, "time")) / people.YEAR),
            "sex": people.sex(of_patient(_SEX, "code")),
            "race": people.words(visits.race),
            "insurance": people.words(visits.insurance),
        }
        deaths = of_patient(_DEATH, "time")
        fatal = self._events[_are(self._events, _FATAL)]
        if deaths.notna().any() or len(fatal):
            ends = pd.MultiIndex.from_arrays([fatal.patient.astype("str"), fatal.time])
            discharged_dead = pd.MultiIndex.from_frame(visits[["patient", "end"]]).isin(ends)
            found["died"] = (people.died_during(visits, deaths) | discharged_dead).astype(float)
        return people.known(found, visits)
