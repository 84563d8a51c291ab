"""Excel workbooks."""

from collections.abc import Generator, Iterator, Sequence
from functools import partial
from pathlib import Path

import pyarrow as pa
from python_calamine import CalamineError, CalamineWorkbook

from visitbench.core.errors import InputError
from visitbench_cohorts.tables.grid import HEADER_ROWS, Grid


def _text(cell: object) -> str:
    # Excel keeps 15 digits. Longer numbers come out in scientific notation, which IDs and codes refuse.
    return f"{cell:.15g}" if isinstance(cell, float) else str(cell)


def _read(
    rows: Sequence[Sequence[object]], start: int, positions: Sequence[int]
) -> Generator[pa.RecordBatch]:
    columns = {str(at): pa.array([_text(row[at]) for row in rows[start:]], pa.string()) for at in positions}
    yield pa.record_batch(columns)


def grids(path: Path) -> Iterator[Grid]:
    try:
        with CalamineWorkbook.from_path(path) as book:
            sheets = {
                name: book.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False)
                for name in book.sheet_names
            }
    except CalamineError:
        raise InputError(f"{path.name} is damaged, has a password or is not an Excel workbook.") from None
    for name, rows in sheets.items():
        for row, cells in enumerate(rows[:HEADER_ROWS], 1):
            yield Grid(list(map(_text, cells)), row + 1, partial(_read, rows, row), name)
