"""Parquet files, as a stream."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa
from pyarrow import parquet

from visitbench.core.errors import InputError
from visitbench_cohorts.tables.grid import Grid


@contextmanager
def _open(path: Path) -> Iterator[parquet.ParquetFile]:
    with path.open("rb"):  # a file that may not be read is not a damaged one
        pass
    try:
        with parquet.ParquetFile(path) as file:
            yield file
    except (OSError, pa.ArrowException):
        raise InputError(f"{path.name} is cut off, damaged or not a Parquet file.") from None


def grids(path: Path) -> Iterator[Grid]:
    with _open(path) as file:
        headers = file.schema_arrow.names

    def read(positions: Sequence[int]) -> Generator[pa.RecordBatch]:
        with _open(path) as file:
            yield from file.iter_batches(columns=[headers[position] for position in positions])

    yield Grid(headers, 1, read)
