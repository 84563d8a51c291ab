"""Columns that describe a patient or a visit: each is numbers or text."""

import re

import numpy as np
import pandas as pd

from visitbench_cohorts.tables.categories import folded, one_spelling, recode, spread, values_of
from visitbench_cohorts.tables.times import as_numbers

_FLAGS = {"yes": 1.0, "no": 0.0, "y": 1.0, "n": 0.0, "true": 1.0, "false": 0.0, "1": 1.0, "0": 0.0}
_ERRORS = r"(?i)#[A-Z/0]+[!?]|[-+]?inf(?:inity)?"
"""What a spreadsheet or a program leaves where it could not compute a number."""


def attribute_name(header: str) -> str:
    return re.sub(r"[\W_]+", "_", header).strip("_").lower()


def typed(column: pd.Series) -> pd.Series:
    """Numbers if all of its cells are, with yes and no as 1 and 0. Otherwise text, each in one spelling."""
    column = recode(column, lambda values: values.mask(values.str.fullmatch(_ERRORS)))
    values = values_of(column)
    readings = (
        folded(values).map(_FLAGS).astype(float),
        as_numbers(values, ".", ","),
        as_numbers(values, ",", "."),
    )
    is_code = values.str.match(r"0\d").any()
    for numbers in readings:
        if not (numbers.hasnans or is_code):
            return spread(column, numbers, np.nan)
    counts = np.bincount(column.cat.codes + 1, minlength=len(values) + 1)[1:]
    return recode(column, lambda values: one_spelling(values, counts)).astype("str")
