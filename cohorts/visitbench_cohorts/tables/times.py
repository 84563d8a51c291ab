"""Dates and numbers that put visits in order."""

import warnings
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from visitbench.core.errors import InputError
from visitbench.core.settings import SourceSettings
from visitbench_cohorts.tables.categories import spread, values_of
from visitbench_cohorts.tables.table import SourceTable

_YEAR_FIRST = r"^(\d{4})[./-] ?(\d\d?)[./-] ?(\d\d?)\b\.?"
_YEAR_LAST = r"^(\d\d?)[./-] ?(\d\d?)[./-] ?(\d{4}|\d\d)\b,?(.*)$"
_WITH_MONTH_NAME = r"(?i).*(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec).*"
_WITH_YEAR = r"(?:^|[^:\d])\d{4}(?:\D|$)|\d\W?[A-Za-z]{3,}\W*\d\d|[A-Za-z]{3}\W+\d\d?\W+\d\d(?:\s|$)"
_DAY = r"(?:0[1-9]|[12]\d|3[01])"
_MONTH = "(?:0[1-9]|1[0-2])"
_YEAR = r"(?:19|2[0-2])\d\d"
_DAY_AND_MONTH = f"(?:{_DAY}{_MONTH}|{_MONTH}{_DAY})"
_CLOCK = r"(?:[T ]?(?:[01]\d|2[0-3])(?:[0-5]\d){1,2}|[T ]\d\d?:.*)?"
_ZONE = r"(:\d\d(?:\.\d+)?) ?(?:Z|UTC|[-+]\d\d(?::?\d\d)?)$"
_LAYOUT = "Write dates as 2024-01-31, or give their layout, as in --set cohort.time_format=%d.%m.%Y."
_CHOOSE = "Choose with --set cohort.date_order=day-first or month-first."


def _seconds(texts: pd.Series, layout: str) -> pd.Series:
    with warnings.catch_warnings(action="ignore"):  # they quote the dates
        moments = pd.to_datetime(texts, format=layout, utc=True, errors="coerce")
    return (moments.dt.as_unit("us") - pd.Timestamp(0, unit="s", tz="UTC")).dt.total_seconds()


def as_numbers(values: pd.Series, point: str, thousands: str) -> pd.Series:
    """NaN for those that are not numbers with these marks."""
    marks = f"[{thousands} '\xa0\u202f]"
    whole = rf"(?:\d+|[1-9]\d?\d?(?:{marks}\d{{3}})+)"
    valid = values.str.fullmatch(rf"[-+]?(?:{whole}(?:[{point}]\d*)?|[{point}]\d+)(?:[eE][-+]?\d+)?")
    digits = values[valid].str.replace(marks, "", regex=True).str.replace(point, ".")
    return digits.astype(float).reindex(values.index)


def _numbers(table: SourceTable, column: pd.Series, values: pd.Series, alone: bool) -> pd.Series | None:
    """None if most of the values are not numbers."""
    readings = as_numbers(values, ".", ","), as_numbers(values, ",", ".")
    best, other = sorted(readings, key=lambda numbers: numbers.isna().sum())
    if best.isna().mean() >= 0.5:
        return None
    table.refuse(spread(column, best.isna(), False), "this is not a number like the others in the column.")
    if not other.hasnans and not (alone and best.rank().equals(other.rank())):
        problem = "the mark may be a decimal point or separate thousands. Write the numbers without it."
        table.refuse(spread(column, best != other, False), problem)
    return best


def _digits(values: pd.Series) -> pd.Series:
    """As they were before a spreadsheet dropped a leading zero, or pandas added `.0`."""
    values = values.str.replace(r"^(\d+)\.0$", r"\1", regex=True)
    return values.str.replace(r"^(\d(?:\d\d)+)$", r"0\1", regex=True)


def _compact(values: pd.Series) -> pd.Series:
    """Dates such as 20240131 and 01312024 with separators put in; blank for other values."""
    digits = _digits(values)
    first = digits[digits.str.fullmatch(_YEAR + _MONTH + _DAY + _CLOCK)]
    last = digits[digits.str.fullmatch(_DAY_AND_MONTH + _YEAR + _CLOCK)]
    dates = pd.concat(
        [
            first.str.replace(r"^(\d{4})(\d\d)(\d\d)[T ]?", r"\1-\2-\3 ", regex=True),
            last.str.replace(r"^(\d\d)(\d\d)(\d{4})[T ]?", r"\1/\2/\3 ", regex=True),
        ]
    )
    return dates.str.strip().reindex(values.index)


def _six_digits(
    table: SourceTable, column: pd.Series, values: pd.Series, settings: SourceSettings
) -> pd.Series:
    """A column of values such as 013124 may be dates or numbers. `date_order` says that they are dates."""
    if not (values.str.match(r"\d{6}").any() and values.str.fullmatch(r"\d{5,6}(?:\.0)?").all()):
        return values
    digits = _digits(values)
    readings = [found for layout in ("%d%m%y", "%m%d%y") if not (found := _seconds(digits, layout)).hasnans]
    if readings and settings.date_order:
        return digits.str.replace(r"(\d\d)(\d\d)(\d\d)", r"\1/\2/\3", regex=True)
    if not all(found.rank().equals(digits.astype(int).rank()) for found in readings):
        problem = "six digits may be a number or a date. Write dates as 2024-01-31, or set cohort.date_order."
        table.refuse(column.notna(), problem)
    return values


def _year_last(
    table: SourceTable, column: pd.Series, values: pd.Series, settings: SourceSettings
) -> pd.Series:
    """Dates such as 01/02/2024, rewritten with the year first. A day above 12 settles the whole column."""
    first, second, year, clock = (part for _, part in values.str.extract(_YEAR_LAST).items())
    day_first, month_first = first.astype(float) > 12, second.astype(float) > 12
    order = settings.date_order
    if order is None and not (day_first.any() or month_first.any()):
        unclear = (first.astype(float) - second.astype(float)).abs() > 0
        table.refuse(spread(column, unclear, False), f"the day may come first, or the month. {_CHOOSE}")
    order = order or ("day-first" if day_first.sum() > month_first.sum() else "month-first")
    day, month, against = (first, second, month_first) if order == "day-first" else (second, first, day_first)
    basis = "cohort.date_order says" if settings.date_order else "others in the column are"
    table.refuse(spread(column, against, False), f"this date cannot be {order}, as {basis}.")
    century = pd.Series(np.where(year < "69", "20", "19"), dtype="str")
    return year.mask(year.str.len() == 2, century + year) + "-" + month + "-" + day + clock


def _dates(table: SourceTable, column: pd.Series, values: pd.Series, settings: SourceSettings) -> pd.Series:
    dated = values.str.match(r"\d{4}[./-] ?\d|\d{8}(?:$|[T ])")
    if not dated.all():
        rewritten = _year_last(table, column, values, settings)
        named = values.str.match(_WITH_MONTH_NAME) & values.str.contains(_WITH_YEAR)
        values = rewritten.fillna(values.where(dated | named))
    seconds = _seconds(values, "ISO8601")
    if (unread := seconds.isna() & values.notna()).any():
        # The lenient parser would read 2024-13-01 as 13 January.
        rest = values[unread].str.replace(_YEAR_FIRST, r"\1-\2-\3", regex=True)
        rest = rest.str.replace(r"^(\d\d[A-Za-z]{3}\d+):", r"\1 ", regex=True)  # SAS's 01FEB2024:09:30
        seconds[unread] = _seconds(rest.mask(rest.str.match(r"\d{4}-(?:1[3-9]|[2-9]\d)")), "mixed")
    return seconds


def _in_format(table: SourceTable, column: pd.Series, values: pd.Series, layout: str) -> pd.Series:
    """ISO dates are still read, since another column may hold them."""
    try:
        seconds = _seconds(values, layout)
    except ValueError:
        raise InputError(f"cohort.time_format: '{layout}' is not a layout such as %d.%m.%Y.") from None
    seconds = seconds.fillna(_seconds(values.where(values.str.match(r"\d{4}-\d\d-\d\d")), "ISO8601"))
    table.refuse(spread(column, seconds.isna(), False), f"this does not fit cohort.time_format, {layout}.")
    return seconds


def _read(
    table: SourceTable,
    column: pd.Series,
    settings: SourceSettings,
    *,
    dates_only: bool = False,
    alone: bool = True,
) -> tuple[pd.Series, str]:
    """The times, and what they were written as."""
    values = values_of(column)
    if dates_only:
        values = values.str.replace(_ZONE, r"\1", regex=True)
    if settings.time_format:
        return spread(column, _in_format(table, column, values, settings.time_format), np.nan), "dates"
    if (
        len(values)
        and values.str.match(r"\d{4}-\d\d-\d\d").all()
        and not (seconds := _seconds(values, "ISO8601")).hasnans
    ):
        return spread(column, seconds, np.nan), "dates"
    values = _six_digits(table, column, values, settings)
    compact = _compact(values)
    # A few of any long run of encounter numbers look like dates.
    dates_only = dates_only or compact.notna().mean() > 0.5
    if not dates_only and (numbers := _numbers(table, column, values, alone)) is not None:
        return spread(column, numbers, np.nan), "numbers"
    seconds = _dates(table, column, compact.fillna(values), settings)
    table.refuse(spread(column, seconds.isna(), False), f"this is not a date. {_LAYOUT}")
    return spread(column, seconds, np.nan), "dates"


def times(
    table: SourceTable, column: pd.Series, settings: SourceSettings, *, dates_only: bool = False
) -> pd.Series:
    """Numbers as they are and dates as seconds since 1970; NaN where blank.

    With `dates_only`, as for OMOP and MEDS, a time is the source's own clock time, whatever zone it names.
    """
    return _read(table, column, settings, dates_only=dates_only)[0]


@dataclass
class StreamedTimes:
    """A column with a time for each of millions of rows, which would be large and slow as text.

    As a table's `sift`, it takes out each batch of plain ISO times. Other batches are read as usual.
    """

    name: str
    _seconds: list[np.ndarray] = field(default_factory=list)

    def __call__(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        cells = batch[self.name].cast(pa.string())
        try:
            moments = pc.if_else(pc.equal(cells, ""), None, cells).cast(pa.timestamp("s"))
        except pa.ArrowInvalid:
            self._seconds.append(np.full(len(batch), np.nan))
            return batch.set_column(batch.column_names.index(self.name), self.name, cells)
        self._seconds.append(moments.cast(pa.int64()).to_numpy(zero_copy_only=False).astype(float))
        blank = pa.nulls(len(batch), pa.string())
        return batch.set_column(batch.column_names.index(self.name), self.name, blank)

    def read(self, table: SourceTable, column: pd.Series, settings: SourceSettings) -> pd.Series:
        seconds = np.concatenate([np.zeros(0), *self._seconds])[column.index - table.grid.first_row]
        self._seconds.clear()
        taken = pd.Series(seconds, column.index, copy=False)
        return taken.fillna(times(table, column, settings)) if column.notna().any() else taken


@dataclass
class Clock:
    """Reads several columns of times that will be compared, and so must all be dates or all be numbers."""

    settings: SourceSettings
    alone: bool
    """Whether there is only one such column."""
    _users: dict[str, str] = field(default_factory=dict)

    @property
    def dated(self) -> bool:
        return "dates" in self._users

    def read(self, table: SourceTable, column: pd.Series) -> pd.Series:
        found, scale = _read(table, column, self.settings, alone=self.alone)
        if found.notna().any():
            self._users[scale] = table.path.name
        if len(self._users) > 1:
            raise InputError(
                f"Column '{table.renamed.get(column.name, column.name)}' holds dates in "
                f"{self._users['dates']} but numbers in {self._users['numbers']}, perhaps a spreadsheet's "
                "day numbers. Write dates as 2024-01-31 in both."
            )
        return found
