"""IDs and codes, which are text however much they look like numbers."""

import pandas as pd

from visitbench_cohorts.tables.categories import recode, spread, values_of
from visitbench_cohorts.tables.table import SourceTable

_SCIENTIFIC = r"-?\d(?:[.,]\d+[eE]\+?|[eE]\+)\d\d?"


def _written_out(number: str) -> str | None:
    """The digits of a number in scientific notation, if it shows them all."""
    mantissa, exponent = number.lower().split("e")
    digits = mantissa.replace(".", "").replace(",", "")
    whole = int(exponent) + 1 + digits.startswith("-")
    return digits[:whole] if len(digits) >= whole and not digits[whole:].strip("0") else None


def identifiers(table: SourceTable, column: pd.Series) -> pd.Series:
    """Undo what a spreadsheet or pandas did to a column of digits, or refuse where that cannot be done."""
    values = values_of(column).str.replace(r'^(?:(-?\d+)[.,]0+|="(.*)"|\'(\d+))$', r"\1\2\3", regex=True)
    if (scientific := values.str.fullmatch(_SCIENTIFIC)).any():
        values[scientific] = values[scientific].map(_written_out).astype("str")
        table.refuse(
            spread(column, values.isna(), False),
            "a number in scientific notation has lost digits. Export the column again, as text.",
        )
    return recode(column, lambda _: values)


def read_with_ids(table: SourceTable, *names: str) -> pd.DataFrame:
    """`table.read`, with `identifiers` applied to the columns of IDs and NDCs."""
    rows = table.read(*names)
    return rows.assign(
        **{name: identifiers(table, rows[name]) for name in names if name.endswith(("_id", "ndc"))}
    )


def eleven_digits(ndcs: pd.Series) -> pd.Series:
    """NDCs as 5-4-2 digits without hyphens; blank for 0, which MIMIC writes for none."""
    parts = ndcs.str.extract(r"^(\d{1,5})[- ](\d{1,4})[- ](\d{1,2})$")
    joined = parts[0].str.zfill(5) + parts[1].str.zfill(4) + parts[2].str.zfill(2)
    padded = joined.fillna(ndcs.mask(ndcs.str.isdigit(), ndcs.str.zfill(11)))
    return padded.mask(padded == "0" * 11)
