"""The labels of a user's own notes, and their descriptions."""

from collections.abc import Sequence

import pandas as pd

from visitbench.core.errors import InputError
from visitbench_cohorts.tables.categories import folded, one_line, recode, values_of
from visitbench_cohorts.tables.lists import items_of, joining, without_brackets
from visitbench_cohorts.tables.table import SourceTable, tidy

Descriptions = dict[str, tuple[str, ...]]


def as_written(labels: pd.Series) -> pd.Series:
    """Without the marks that keep a spreadsheet's cell as text. Digits stay: 428, 428.0 and 428.00 differ."""
    return tidy(tidy(labels).str.replace(r'^(?:="(.*)"|\'([\d.]+))$', r"\1\2", regex=True))


def labels_in(cells: pd.Series) -> pd.Series:
    """A row for each label of each cell."""
    return as_written(items_of(cells)).dropna()


def _keys(columns: Sequence[pd.Series]) -> set[str]:
    return {key for column in columns for key in folded(labels_in(values_of(column)))}


def read_descriptions(table: SourceTable) -> Descriptions:
    """By folded label."""
    rows = table.read("label", "description").dropna().astype("str")
    texts = one_line(rows.description).groupby(folded(as_written(rows.label)))
    return {key: tuple(sorted(set(group))) for key, group in texts}


def _may_be_floats(column: pd.Series) -> bool:
    """pandas saves a column of whole numbers that has blanks as 1.0, 2.0 and so on."""
    return column.hasnans and values_of(column).str.fullmatch(r"\d+\.0").all()


def label_cells(
    tables: Sequence[SourceTable], columns: Sequence[pd.Series], given: Descriptions
) -> list[pd.Series]:
    """Each file's column, with labels joined by bars."""
    cells = [without_brackets(table, column) for table, column in zip(tables, columns, strict=True)]
    codes = _keys([column for column in cells if not _may_be_floats(column)]) | given.keys()
    for at, column in enumerate(cells):
        if _may_be_floats(column) and codes.isdisjoint(values_of(column)):
            cells[at] = recode(column, lambda values: values.str.removesuffix(".0"))
    known = _keys(cells)
    for table, column in zip(tables, cells, strict=True):
        joined = joining(column, known, ";\n") | joining(column, known, ",;\n")
        table.doubt(joined, "this cell joins labels with commas, semicolons or lines. Join them with |.")
    return cells


def describe(labels: Sequence[str], given: Descriptions, file: str | None) -> Descriptions:
    """A label that the file of descriptions lacks describes itself."""
    keys = folded(pd.Series(labels, dtype="str"))
    if file and given.keys().isdisjoint(keys):
        raise InputError(f"{file} describes none of the labels that the notes have.")
    return {label: given.get(key, (label,)) for label, key in zip(labels, keys, strict=True)}
