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


def _outlasting(patients: list[int], ends: list[float]) -> np.ndarray:
    """For stays in order, the patient's latest earlier stay that ends later; -1 if there is none."""
    found = np.full(len(ends), -1)
    for at, (patient, end) in enumerate(zip(patients, ends, strict=True)):
        other = at - 1
        while other >= 0 and patients[other] == patient and ends[other] <= end:
            other = found[other]
        if other >= 0 and patients[other] == patient:
            found[at] = other
    return found


def _during(rows: pd.DataFrame, stays: pd.DataFrame) -> pd.Series:
    """For the rows that fall within a stay, the index of the last to start. Midnight means a whole day."""
    patients = values_of(rows.patient)
    left = rows[["time"]].assign(who=positions(rows.patient, patients)).dropna().sort_values("time")
    stays = stays.assign(who=pd.Index(patients).get_indexer(stays.patient).astype(np.int32))
    stays = stays.sort_values(["who", "time", "visit"])
    ends = (stays.end + (_DAY - 1) * (stays.end % _DAY == 0)).fillna(np.inf).to_numpy()
    outer = _outlasting(stays.who.tolist(), ends.tolist())
    right = stays[["time", "who"]].assign(place=np.arange(len(stays))).sort_values(["time", "place"])

    def nearest(rows: pd.DataFrame, **how: object) -> np.ndarray:
        return (
            pd.merge_asof(rows, right, on="time", by="who", **how).place.fillna(-1).to_numpy(int, copy=True)
        )

    places, time = nearest(left), left.time.to_numpy()
    late = np.flatnonzero(places >= 0)
    while len(late := late[time[late] > ends[places[late]]]):
        places[late] = outer[places[late]]
        late = late[places[late] >= 0]
    early = (places < 0) & (time % _DAY == 0)
    places[early] = nearest(left[early], direction="forward", tolerance=_DAY - 1)
    return pd.Series(stays.index[places[places >= 0]], left.index[places >= 0], np.int32)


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
