"""Ways to sort rows, each with its `patient`, `visit` and `time`, into visits."""

import numpy as np
import pandas as pd

from visitbench_cohorts.ledger import Ledger
from visitbench_cohorts.records import DrugRecords
from visitbench_cohorts.tables.categories import as_column, distinct, positions, values_of

_DAY = 86_400


def by_id(rows: pd.DataFrame) -> DrugRecords:
    """A visit starts at its earliest row."""
    numbers, visits = distinct(rows[["patient", "visit"]])
    earliest = np.full(len(visits), np.nan)
    np.fmin.at(earliest, numbers, rows.time.to_numpy())
    return DrugRecords(
        visits.assign(time=earliest), rows.drop(columns=["patient", "time"]).assign(visit=numbers)
    )


def by_day(rows: pd.DataFrame, ledger: Ledger) -> DrugRecords:
    ledger.caveats.append(
        "Few drug rows have a visit ID, so each day on which a patient had drugs is a visit."
    )
    rows = ledger.keep("with a date", "rows", rows, rows.time.notna())
    codes, days = pd.factorize(rows.time // _DAY)
    dates = pd.to_datetime(days, unit="D").strftime("%Y-%m-%d")
    return by_id(rows.assign(visit=as_column(pd.Series(codes, rows.index), dates)))


def _during(rows: pd.DataFrame, stays: pd.DataFrame) -> pd.Series:
    """For the rows that fall within a stay, its index."""
    patients = values_of(rows.patient)
    left = rows[["time"]].assign(who=positions(rows.patient, patients)).dropna().sort_values("time")
    right = stays.assign(who=pd.Index(patients).get_indexer(stays.patient).astype(np.int32), stay=stays.index)
    right = right.sort_values(["time", "visit"])[["time", "who", "end", "stay"]]
    latest = pd.merge_asof(left, right, on="time", by="who").set_index(left.index)
    return latest.stay[latest.stay.notna() & ~(latest.time > latest.end)].astype(np.int32)


def by_stay(rows: pd.DataFrame, stays: pd.DataFrame, ledger: Ledger) -> DrugRecords:
    """By ID, or for a row without one by its time. `stays` has `patient`, `visit`, `time` and `end`."""
    key, named = ["patient", "visit"], by_id(rows)
    stays = stays.dropna(subset=[*key, "time"]).sort_values("time").drop_duplicates(key, ignore_index=True)
    visits = (
        pd.concat([stays.drop(columns="end"), named.visits]).dropna().drop_duplicates(key, ignore_index=True)
    )
    places = pd.MultiIndex.from_frame(visits[key]).get_indexer(pd.MultiIndex.from_frame(named.visits[key]))
    visit = pd.Series(places[named.rows.visit], rows.index, np.int32)
    timed = _during(rows[visit < 0], stays)
    visit[timed.index] = timed
    ledger.statistics["Rows placed in a visit by their time"] = len(timed)
    return DrugRecords(
        visits, ledger.keep("within a visit", "rows", named.rows.assign(visit=visit), visit >= 0)
    )


def mostly_identified(rows: pd.DataFrame) -> bool:
    return rows.visit.notna().mean() >= 0.5


NO_STAYS = pd.DataFrame(columns=["patient", "visit", "time", "end"]).astype(
    {"patient": "str", "visit": "str", "time": float, "end": float}
)
