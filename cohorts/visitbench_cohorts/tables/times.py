"""Dates and numbers that put visits in order."""

import warnings

import numpy as np
import pandas as pd

from visitbench.core.settings import CohortSettings
from visitbench_cohorts.tables.categories import spread, values_of
from visitbench_cohorts.tables.table import Table

_NUMBER = r"[-+]?(?:\d+[.,]?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_GROUPED = r"-?[1-9]\d{0,2}(?:[ ,.'\xa0]\d{3})+"
_YEAR_FIRST = r"^(\d{4})[./-] ?(\d\d?)[./-] ?(\d\d?)\b\.?"
_YEAR_LAST = r"^(\d\d?)[./-] ?(\d\d?)[./-] ?(\d{4}|\d\d)\b,?(.*)$"
_WITH_MONTH_NAME = r"(?i).*(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec).*"
_WITH_YEAR = r"(?:^|[^:\d])\d{4}(?:\D|$)|\d\W?[A-Za-z]{3,}\W*\d\d|[A-Za-z]{3}\W+\d\d?\W+\d\d(?:\s|$)"
_CHOOSE = "Choose with --set cohort.date_order=day-first or month-first."


def _seconds(texts: pd.Series, layout: str) -> pd.Series:
    with warnings.catch_warnings(action="ignore"):  # they quote the dates
        moments = pd.to_datetime(texts, format=layout, utc=True, errors="coerce")
    return (moments.dt.as_unit("us") - pd.Timestamp(0, unit="s", tz="UTC")).dt.total_seconds()


def _numbers(table: Table, column: pd.Series, values: pd.Series) -> pd.Series:
    grouped = values.str.fullmatch(_GROUPED)
    one_mark = grouped & values.str.fullmatch(r"-?\d+[.,]\d+")
    whole = values.str.fullmatch(r"-?\d{1,3}") | (grouped & ~one_mark)
    # Beside 999, 1.234 may be the later time. Beside 1.5 or 1234, the mark is a decimal point.
    if whole.any() and (grouped | whole).all():
        problem = (
            "the mark may be a decimal point or a thousands separator. Save the numbers without separators."
        )
        table.refuse(spread(column, one_mark, False), problem)
    values = values.mask(grouped & ~one_mark, values.str.replace(r"[^-\d]", "", regex=True))
    return values.str.replace(",", ".").astype(float)


def _year_last(table: Table, column: pd.Series, values: pd.Series, settings: CohortSettings) -> pd.Series:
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


def _dates(table: Table, column: pd.Series, values: pd.Series, settings: CohortSettings) -> pd.Series:
    dated = values.str.match(r"\d{4}[./-] ?\d|\d{8}(?:$|[T ])")
    if not dated.all():
        rewritten = _year_last(table, column, values, settings)
        named = values.str.match(_WITH_MONTH_NAME) & values.str.contains(_WITH_YEAR)
        values = rewritten.fillna(values.where(dated | named))
    seconds = _seconds(values, "ISO8601")
    if (unread := seconds.isna() & values.notna()).any():
        # The lenient parser would read 2024-13-01 as 13 January.
        rest = values[unread].str.replace(_YEAR_FIRST, r"\1-\2-\3", regex=True)
        seconds[unread] = _seconds(rest.mask(rest.str.match(r"\d{4}-(?:1[3-9]|[2-9]\d)")), "mixed")
    return seconds


def times(
    table: Table, column: pd.Series, settings: CohortSettings, *, dates_only: bool = False
) -> pd.Series:
    """Numbers as they are and dates as seconds since 1970; NaN where blank."""
    values = values_of(column)
    numeric = values.str.fullmatch(f"{_NUMBER}|{_GROUPED}") & (not dates_only)
    if numeric.all():
        return spread(column, _numbers(table, column, values), np.nan)
    if numeric.mean() > 0.5:
        table.refuse(spread(column, ~numeric, False), "this is not a number, as most of the column is.")
    seconds = _dates(table, column, values, settings)
    table.refuse(spread(column, seconds.isna(), False), "this is not a date. Write dates as 2024-01-31.")
    return spread(column, seconds, np.nan)
