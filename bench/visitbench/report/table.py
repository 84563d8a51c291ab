"""The one table model. Its text is plain; each format escapes it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby

from visitbench.evaluation.intervals import Interval

DIGITS = 3
MISSING, NOT_AVAILABLE = "–", "n/a"


@dataclass(frozen=True)
class Cell:
    text: str
    spread: str = ""
    """What follows the ± sign."""
    bold: bool = False
    mark: str = ""
    """A footnote's symbol."""
    aside: str = ""
    """Small print, such as the count of finished splits."""
    data: Mapping[str, object] = field(default_factory=dict)
    """Unrounded values for CSV, by what they add to the column's title. Without any, the text serves."""


def number(value: float | None, digits: int = 2) -> Cell:
    if value is None:
        return Cell(MISSING, data={"": None})
    if value == int(value):
        return Cell(f"{int(value):,}", data={"": int(value)})
    return Cell(f"{value:,.{digits}f}", data={"": value})


def estimate(found: Interval | None, planned: int, *, signed: bool = False, digits: int = DIGITS) -> Cell:
    """The mean over splits and its interval, with the count of splits if some are missing."""
    splits = found.splits if found else 0
    aside = f"({splits}/{planned})" if splits < planned else ""
    if not found:
        return Cell(MISSING, aside=aside, data={"": None, "±": None, "splits": 0})
    return Cell(
        f"{found.mean:{'+' if signed else ''}z.{digits}f}".replace("-", "−"),
        spread="" if found.half_width is None else f"{found.half_width:.{digits}f}",
        aside=aside,
        data={"": found.mean, "±": found.half_width, "splits": splits},
    )


@dataclass(frozen=True)
class Column:
    title: str
    group: str = ""
    """A heading that neighbouring columns share."""
    numeric: bool = True
    prose: bool = False
    """Long text, which may wrap."""

    @property
    def full_title(self) -> str:
        return f"{self.group} {self.title}".strip()


@dataclass(frozen=True)
class Row:
    cells: Sequence[Cell]
    section: str = ""
    """A rule is drawn where this changes."""
    model: str = ""
    """The row's model, as `--models` and `scores.csv` name it."""
    ours: bool = False

    @property
    def shown(self) -> list[Cell]:
        """With our models' names in bold, for formats without colour."""
        return [replace(self.cells[0], bold=True) if self.ours else self.cells[0], *self.cells[1:]]


@dataclass(frozen=True)
class Table:
    name: str
    """The stem of its files."""
    title: str
    caption: str
    columns: Sequence[Column]
    rows: Sequence[Row]
    notes: Sequence[str] = ()
    """How to read it."""
    caveats: Sequence[str] = ()
    """What must travel with its numbers, in every format."""

    @property
    def groups(self) -> list[tuple[str, int]]:
        """Each run of columns with its shared heading and length; empty if there are no such headings."""
        runs = [(group, len(list(run))) for group, run in groupby(c.group for c in self.columns)]
        return runs if any(group for group, _ in runs) else []

    @property
    def sections(self) -> list[list[Row]]:
        return [list(rows) for _, rows in groupby(self.rows, lambda row: row.section)]
