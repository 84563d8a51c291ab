"""Sorting rows, each with its `patient`, `visit` and `time`, into visits."""

from collections.abc import Collection, Mapping

import numpy as np
import pandas as pd

from visitbench.core.ledger import Ledger
from visitbench.core.records import DAY
from visitbench.core.words import counted
from visitbench_cohorts.sources.reader import UNITS
from visitbench_cohorts.tables.categories import as_column, distinct, positions, values_of

KEY = ["patient", "visit"]
_EARLIEST, _LATEST = (pd.Timestamp(day).timestamp() for day in ("1901-01-02", "2999-01-01"))
"""Exports write dates beyond these, and 1970-01-01, for one that is not known."""
NO_STAYS = pd.DataFrame(columns=[*KEY, "start", "end"]).astype(
    {"patient": "str", "visit": "str", "start": float, "end": float}
)


def as_days(rows: pd.DataFrame) -> pd.DataFrame:
    """With each row's day as its visit: that of `day`, where the source gives dates beside times."""
    codes, days = pd.factorize(rows.get("day", rows.time).fillna(rows.time) // DAY)
    dates = pd.to_datetime(days, unit="D").strftime("%Y-%m-%d")
    return rows.assign(visit=as_column(pd.Series(codes, rows.index), dates))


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
    stays = stays.rename(columns={"start": "time"}).sort_values(["who", "time", "visit"])
    ends = (stays.end + (DAY - 1) * (stays.end % DAY == 0)).fillna(np.inf).to_numpy()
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
    early = (places < 0) & (time % DAY == 0)
    places[early] = nearest(left[early], direction="forward", tolerance=DAY - 1)
    return pd.Series(stays.index[places[places >= 0]], left.index[places >= 0], np.int32)


def gather(
    stays: pd.DataFrame,
    streams: Mapping[str, pd.DataFrame],
    spine: Collection[str],
    ledger: Ledger,
    *,
    dated: bool,
) -> tuple[pd.DataFrame, dict[str, pd.DataFrame]]:
    """The visits, and each stream's rows with `visit` as a position among them.

    A row goes by its ID, or else by its time. In a stream of the spine, an ID that `stays` lacks makes a
    visit, which starts at its earliest row. Further columns of `stays` are kept.
    """
    if dated:
        stays, streams = _without_placeholders(stays, streams, ledger)
    named = {stream: distinct(rows[KEY]) for stream, rows in streams.items()}
    if stays.start.hasnans:
        stays = _started(
            stays, [_starting(*named[name], rows.time) for name, rows in streams.items()], ledger
        )
    stays = stays.dropna(subset=KEY).sort_values("start").drop_duplicates(KEY, ignore_index=True)
    made = [_starting(*named[stream], streams[stream].time) for stream in streams if stream in spine]
    unlisted = pd.concat([NO_STAYS, *made]).dropna(subset=[*KEY, "start"]).sort_values("start")
    visits = pd.concat([stays, unlisted]).drop_duplicates(KEY, ignore_index=True)
    known, placed = pd.MultiIndex.from_frame(visits[KEY]), {}
    for stream, rows in streams.items():
        numbers, ids = named.pop(stream)
        places = known.get_indexer(pd.MultiIndex.from_frame(ids)).astype(np.int32)
        unit = UNITS[stream]
        visit = pd.Series(places[numbers], rows.index)
        if len(stays):
            unknown = ids.visit.notna() & ((places < 0) | (places >= len(stays)))
            if strangers := unknown.to_numpy()[numbers].sum():
                ledger.caveats.append(
                    f"The visit ID of {counted(strangers, unit[:-1])} is in no row of the table of visits."
                )
            if len(timed := _during(rows[visit < 0], stays)):
                visit[timed.index] = timed
                ledger.statistics[f"{unit.capitalize()} placed in a visit by their time"] = len(timed)
        rows = rows.drop(columns=["patient", "day"], errors="ignore").assign(visit=visit)
        if stream not in spine and not (visit >= 0).any():
            ledger.caveats.append(f"None of the {unit} belongs to a visit.")
            placed[stream] = rows[:0]
        else:
            placed[stream] = (
                rows if (visit >= 0).all() else ledger.keep("within a visit", unit, rows, visit >= 0)
            )
    return visits, placed


def _without_placeholders(
    stays: pd.DataFrame, streams: Mapping[str, pd.DataFrame], ledger: Ledger
) -> tuple[pd.DataFrame, dict[str, pd.DataFrame]]:
    found = []

    def real(times: pd.Series) -> pd.Series:
        stands_in = (times < _EARLIEST) | (times == 0) | (times >= _LATEST)
        found.append(stands_in.sum())
        return times.mask(stands_in) if found[-1] else times

    stays = stays.assign(start=real(stays.start), end=real(stays.end))
    streams = {name: rows.assign(time=real(rows.time)) for name, rows in streams.items()}
    if sum(found):
        ledger.caveats.append(
            f"Taken as missing: {counted(sum(found), 'placeholder date')}, such as 1900-01-01."
        )
    return stays, streams


def _started(stays: pd.DataFrame, of_rows: list[pd.DataFrame], ledger: Ledger) -> pd.DataFrame:
    """A visit without a start takes its earliest row's time, or else its end."""
    earliest = pd.concat([NO_STAYS, *of_rows]).groupby(KEY).start.min().rename("earliest")
    starts = stays.start.fillna(stays.join(earliest, on=KEY).earliest).fillna(stays.end)
    return ledger.keep("with a date", "listed visits", stays.assign(start=starts), starts.notna())


def _starting(numbers: np.ndarray, ids: pd.DataFrame, times: pd.Series) -> pd.DataFrame:
    earliest = np.full(len(ids), np.nan)
    np.fmin.at(earliest, numbers, times.to_numpy())
    return ids.assign(start=earliest)


def gather_coded(
    stays: pd.DataFrame,
    streams: dict[str, pd.DataFrame],
    needed: Collection[str],
    ledger: Ledger,
    *,
    timed: bool = False,
) -> tuple[pd.DataFrame, dict[str, pd.DataFrame]]:
    """`gather`, or by day where few needed rows have a visit ID. With `timed`, stays serve even then."""
    deciding = next((stream for stream in streams if stream in needed), None)
    if deciding and streams[deciding].visit.notna().mean() < 0.5 and not (timed and len(stays)):
        ledger.caveats.append(
            f"Few {UNITS[deciding]} have a visit ID, so each day on which a patient had {deciding} "
            "is a visit."
        )
        stays, streams = _without_placeholders(stays, streams, ledger)
        streams = {
            name: as_days(ledger.keep("with a date", UNITS[name], rows, rows.time.notna()))
            for name, rows in streams.items()
        }
        stays = stays[:0]
    return gather(stays, streams, needed, ledger, dated=True)
