"""The Medical Event Data Standard."""

import re
from functools import cached_property, partial
from pathlib import Path

import pandas as pd
import pyarrow as pa

from visitbench.core.names import DIAGNOSES, DRUGS, PROCEDURES
from visitbench_cohorts.sources import people
from visitbench_cohorts.sources.reader import UNITS, Reader, SourceData, missing
from visitbench_cohorts.sources.visits import NO_STAYS, gather_coded
from visitbench_cohorts.tables.categories import matching, recode, stack
from visitbench_cohorts.tables.times import times

_VISIT_IDS = "hadm_id", "visit_id", "visit_occurrence_id", "encounter_id"
_ADMISSION, _DISCHARGE = "(?:HOSPITAL_)?ADMISSION(?:/|$)", "(?:HOSPITAL_)?DISCHARGE(?:/|$)"
_NAMED = "(?:MEDICATION|PRESCRIPTION|DRUG)//"
_DRUG = f"{_NAMED}|(?:NDC|RxNorm|ATC)/"
_WITHHELD = r"(?:Delayed )?(?:Not\b|Hold|Held|Refused|Stopped|Removed(?: in|$)|.*Not Done)"
_NOT_GIVEN = f"{_NAMED}(?:STOP//|(?:NDC|RxNorm|ATC)//.+//{_WITHHELD}|(?:[^/]|/[^/])+//{_WITHHELD})"
_LAYOUTS = {
    "atc": rf"(?:{_NAMED})?ATC//?([^/]+)",
    "ndc": rf"(?:{_NAMED})?NDC//?([^/]+)",
    "rxcui": rf"(?:{_NAMED})?RxNorm//?([^/]+)",
    "name": rf"{_NAMED}(?!(?:ATC|NDC|RxNorm)/)(?:START//)?(.+?)(?://|$)",
}
_SEX, _BIRTH, _DEATH = "(?:GENDER|SEX)//?", "MEDS_BIRTH$", "MEDS_DEATH$"
_KINDS = {
    DRUGS: _DRUG,
    DIAGNOSES: "DIAGNOSIS//|ICD(?:9CM|10CM|10|9)/",
    PROCEDURES: "PROCEDURE//(?!START//|END//)|(?:ICD9Proc|ICD10PCS|CPT4|HCPCS)/",
}
_BEGINNINGS = {
    DRUGS: "MEDICATION//, PRESCRIPTION//, DRUG//, NDC/, RxNorm/ or ATC/",
    DIAGNOSES: "DIAGNOSIS//, ICD9CM/ or ICD10CM/",
    PROCEDURES: "PROCEDURE//, ICD9Proc/, ICD10PCS/, CPT4/ or HCPCS/",
}
_CODED = r"(?:(?:DIAGNOSIS|PROCEDURE)//)?"
_ICD = r"ICD/*(9|10)(?:CM|PCS|Proc)?//?"
_COLUMNS = "route", "race", "insurance"


def _wanted(pattern: str, batch: pa.RecordBatch) -> pa.RecordBatch:
    codes = batch["code"].dictionary_encode()
    wanted = pa.array(
        [bool(re.match(pattern, code or "", re.I)) for code in codes.dictionary.to_pylist()], pa.bool_()
    )
    return batch.filter(wanted.take(codes.indices))


def _are(events: pd.DataFrame, pattern: str) -> pd.Series:
    return matching(events.code, f"^(?:{pattern})")


def _part(codes: pd.Series, layout: str) -> pd.Series:
    def extract(values: pd.Series) -> pd.Series:
        parts = values.str.extract(f"(?i)^{layout}")[0]
        return parts.mask(parts == "UNK")

    return recode(codes, extract)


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
    own = starts.join(last, on=["patient", "visit"]).end.fillna(_nested_ends(starts, ends))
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
        ids, kinds = (
            table.present(*_VISIT_IDS)[:1],
            [_KINDS[name] for name in self.wanted.all if name in _KINDS],
        )
        sift = partial(_wanted, "|".join([*kinds, _ADMISSION, _DISCHARGE, _SEX, _BIRTH, _DEATH]))
        rows = table.read(subject, "time", "code", *ids, *table.present(*_COLUMNS), sift=sift)
        table.refuse(rows[subject].isna(), "this cell is empty.")
        blank = recode(rows.code, lambda values: values.where(values == ""))
        time = times(table, rows.time, self.settings, dates_only=True)
        events = {
            "patient": rows[subject],
            "visit": rows[ids[0]] if ids else blank,
            "time": time,
            "code": rows.code,
        }
        return pd.DataFrame(events | {name: rows.get(name, blank) for name in _COLUMNS})

    def _stream(self, stream: str) -> pd.DataFrame:
        if stream not in _KINDS:
            raise missing(stream, "only drugs, diagnoses and procedures are read from MEDS")
        events = self._events[_are(self._events, _KINDS[stream])]
        if events.empty:
            raise missing(stream, f"no MEDS code starts with {_BEGINNINGS[stream]}")
        self.ledger.count("in the data", UNITS[stream], len(events))
        if stream != DRUGS:
            code, version = (
                _part(events.code, f"{_CODED}(?:ICD/*(?:9|10)[A-Z]*//?)?(.+)"),
                _part(events.code, _CODED + _ICD),
            )
            rows = events[["patient", "visit", "time"]].assign(code=code, version=version)
            return self.ledger.keep("with a code", UNITS[stream], rows, code.notna())
        events = self.ledger.keep(
            "that order or give a dose", UNITS[stream], events, ~_are(events, _NOT_GIVEN)
        )
        parts = {name: _part(events.code, layout) for name, layout in _LAYOUTS.items()}
        return events[["patient", "visit", "time", "route"]].assign(**parts)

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
        deaths, fatal = of_patient(_DEATH, "time"), self._events[_are(self._events, f"{_DISCHARGE}/DIED$")]
        if deaths.notna().any() or len(fatal):
            ends = pd.MultiIndex.from_arrays([fatal.patient.astype("str"), fatal.time])
            discharged_dead = pd.MultiIndex.from_frame(visits[["patient", "end"]]).isin(ends)
            found["died"] = (people.died_during(visits, deaths) | discharged_dead).astype(float)
        return people.known(found, visits)
