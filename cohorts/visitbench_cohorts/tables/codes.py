"""IDs and codes, which are text however much they look like numbers."""

import re

import pandas as pd

from visitbench_cohorts.tables.categories import recode, spread, values_of
from visitbench_cohorts.tables.table import Sift, SourceTable

_ROUND = r"-?\d(?:E|(?:[.,]\d\d?)?e)\+(?:0\d|1[0-4])"
_SCIENTIFIC = r"-?\d(?:[.,]\d+[eE]\+?|[eE]\+)\d\d?"


def _written_out(number: str) -> str | None:
    """The digits of a number in scientific notation, if it shows them all or is round, as R writes those."""
    mantissa, exponent = number.lower().split("e")
    digits = mantissa.replace(".", "").replace(",", "")
    whole = int(exponent) + 1 + digits.startswith("-")
    if re.fullmatch(_ROUND, number):
        digits = digits.ljust(whole, "0")
    return digits[:whole] if len(digits) >= whole and not digits[whole:].strip("0") else None


def _undone(table: SourceTable, column: pd.Series) -> pd.Series:
    """The column's distinct values, as they were before a spreadsheet, R or pandas took them for numbers."""
    values = values_of(column).str.replace(
        r'^(?:(-?\d+)(?:\.0+|,00?)|="(.*)"|\'(\d+))$', r"\1\2\3", regex=True
    )
    if (grouped := values.str.fullmatch(r"[1-9]\d?\d?(?:,\d{3})+")).any():
        values[grouped] = values[grouped].str.replace(",", "")
    if (scientific := values.str.fullmatch(_SCIENTIFIC)).any():
        values[scientific] = values[scientific].map(_written_out).astype("str")
        problem = "a number in scientific notation has lost digits. Export the column again, as text."
        table.doubt(spread(column, values.isna(), False), problem)
    return values.fillna(values_of(column))


def identifiers(table: SourceTable, column: pd.Series) -> pd.Series:
    """IDs that would become the same stay as they are written."""
    if table.trusts(str(column.name)):
        return column
    values = _undone(table, column)
    return recode(column, lambda written: values.mask(values.duplicated(keep=False), written))


def drug_codes(table: SourceTable, column: pd.Series) -> pd.Series:
    return column if table.trusts(str(column.name)) else recode(column, lambda _: _undone(table, column))


def read_with_ids(table: SourceTable, *names: str, sift: Sift | None = None) -> pd.DataFrame:
    """`table.read`, with its columns of IDs and NDCs as they were before any program changed them."""
    rows = table.read(*names, sift=sift)
    for name in names:
        if name.endswith(("ndc", "concept_id")):
            rows[name] = drug_codes(table, rows[name])
        elif name.endswith("_id"):
            rows[name] = identifiers(table, rows[name])
    return rows


def eleven_digits(ndcs: pd.Series) -> pd.Series:
    """NDCs as 5-4-2 digits without hyphens; blank for 0, which MIMIC writes for none."""
    parts = ndcs.str.extract(r"^(\d{1,5})[- ](\d{1,4})[- ](\d{1,2})$")
    joined = parts[0].str.zfill(5) + parts[1].str.zfill(4) + parts[2].str.zfill(2)
    padded = joined.fillna(ndcs.mask(ndcs.str.isdigit(), ndcs.str.zfill(11)))
    return padded.mask(padded == "0" * 11)
