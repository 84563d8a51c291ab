"""The Medical Event Data Standard."""

from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from visitbench.core.errors import TaskUnavailableError
from visitbench_cohorts.records import DrugRecords
from visitbench_cohorts.sources.reader import Reader
from visitbench_cohorts.sources.visits import by_day, by_stay, mostly_identified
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


def _wanted(batch: pa.RecordBatch) -> pa.RecordBatch:
    codes = batch["code"].dictionary_encode()
    wanted = pc.match_substring_regex(codes.dictionary, f"(?i)^(?:{_DRUG}|{_ADMISSION}|{_DISCHARGE})")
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
    return stays.assign(visit=stays.visit.fillna(names)).drop(columns=["code", "route"])


class MedsReader(Reader):
    def _events(self, shard: Path) -> pd.DataFrame:
        table = self.open(shard, "code")
        # Before version 0.3.3, the subject was called the patient.
        subject = "patient_id" if "patient_id" in table else "subject_id"
        ids = table.present(*_VISIT_IDS)[:1]
        rows = table.read(subject, "time", "code", *ids, *table.present("route"), sift=_wanted)
        table.refuse(rows[subject].isna(), "this cell is empty.")
        blank = recode(rows.code, lambda values: values.where(values == ""))
        visit = rows[ids[0]] if ids else blank
        time = times(table, rows.time, self.request.settings, dates_only=True)
        return pd.DataFrame(
            {
                "patient": rows[subject],
                "visit": visit,
                "time": time,
                "code": rows.code,
                "route": rows.get("route", blank),
            }
        )

    def prescriptions(self) -> DrugRecords:
        self.ledger.source = "MEDS"
        events = stack(list(map(self._events, self.source.parts)))
        rows = events[_are(events, _DRUG)]
        if rows.empty:
            raise TaskUnavailableError(
                "No prescriptions: no MEDS code starts with MEDICATION//, PRESCRIPTION//, DRUG//, NDC/, "
                "RxNorm/ or ATC/."
            )
        self.ledger.count("of drug events", "rows", len(rows))
        rows = self.ledger.keep("that order or give a dose", "rows", rows, ~_are(rows, _NOT_GIVEN))
        rows = rows.assign(**{name: _part(rows.code, layout) for name, layout in _LAYOUTS.items()})
        rows, stays = rows.drop(columns="code"), _stays(events)
        if stays.empty and not mostly_identified(rows):
            return by_day(rows, self.ledger)
        return by_stay(rows, stays, self.ledger)
