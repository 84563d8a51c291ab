"""Cells that hold several values."""

import re
from collections.abc import Set

import pandas as pd

from visitbench_cohorts.tables.categories import folded, matching, recode, spread, values_of
from visitbench_cohorts.tables.table import SourceTable

_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_NUMBER = r"-?\d++(?:\.\d*+)?"
_BLANK = "None|nan|null"
_BARE = r"""[^][{}'",*]++"""
# Python and JSON put commas between items, NumPy only spaces. SQL arrays quote only some.
_LITERALS = re.compile(rf"(?:\s*+(?:{_QUOTED}|(?:{_NUMBER}|{_BLANK})(?![^\s,]))\s*+,?)*+\s*")
_WORDS = re.compile(rf"(?:\s*+(?:{_QUOTED}|{_BARE})\s*+(?:,|$))*+")
_OPENS_A_LIST = r"""^[\[({]+\s*(?:['"]|np\.)"""


def _items(cell: str) -> list[str] | None:
    """None unless the cell is a list in brackets."""
    brackets, inside = cell[0] + cell[-1], cell[1:-1]
    if cell == "set()":
        return []
    if brackets in ("[]", "{}", "()") and _LITERALS.fullmatch(inside):
        return re.findall(f"{_QUOTED}|{_NUMBER}", inside)
    if brackets in ("[]", "{}") and _WORDS.fullmatch(inside):
        return [item.strip() for item in re.findall(rf"\s*(?:{_QUOTED})|{_BARE}", inside)]
    return None


def _unescaped(item: str) -> str:
    if item[:1] not in ("'", '"'):
        return item
    return item[1:-1].encode("latin-1", "backslashreplace").decode("unicode_escape", "replace")


def _with_bars(cell: str) -> str | None:
    items = _items(cell)
    return cell if items is None else "|".join(map(_unescaped, items)) or None


def without_brackets(table: SourceTable, column: pd.Series) -> pd.Series:
    """Lists such as `['a', 'b']` as `a|b`, which is how Parquet's lists are read too."""
    if table.trusts(str(column.name)):
        return column
    column = recode(column, lambda values: values.map(_with_bars).astype("str"))
    problem = "this list in brackets cannot be read. Write its items as plain text."
    table.doubt(matching(column, _OPENS_A_LIST), problem)
    return column


def items_of(cells: pd.Series) -> pd.Series:
    """A row for each item between bars, under its cell's index."""
    return cells.dropna().astype("str").str.split("|").explode().astype("str")


def joining(column: pd.Series, known: Set[str], separators: str, *, every: bool = True) -> pd.Series:
    """The rows that join `known` (folded) values: in every part, or else in any. Names hold commas too."""
    items = items_of(values_of(column))
    items = items[items.str.contains(f"[{separators}]")]
    parts = items.reset_index(drop=True).str.split(f"[{separators}]", regex=True).explode().astype("str")
    found = folded(parts[parts.str.strip() != ""]).isin(known).groupby(level=0).agg("all" if every else "any")
    return spread(column, values_of(column).index.isin(items.index[found.index[found]]), False)
