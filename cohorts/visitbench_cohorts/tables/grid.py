"""What each file format offers: rows that may be the header, and the cells below them."""

from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass

import pyarrow as pa

HEADER_ROWS = 30
"""The header is looked for in this many rows, since a title may stand above it."""


@dataclass(frozen=True)
class Grid:
    headers: Sequence[str]
    first_row: int
    """The number that a spreadsheet would show beside the first row of data."""
    read: Callable[[Sequence[int]], Generator[pa.RecordBatch]]
    """Stream the columns at these positions."""
    sheet: str = ""
