"""A table in any format, with its columns found by name."""

from collections.abc import Callable, Collection, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from visitbench.core.errors import InputError
from visitbench.core.records import plain_name
from visitbench_cohorts.tables import delimited, parquet, workbook
from visitbench_cohorts.tables.categories import recode
from visitbench_cohorts.tables.grid import Grid

Sift = Callable[[pa.RecordBatch], pa.RecordBatch]

_READERS = {".parquet": parquet.grids, ".xlsx": workbook.grids, ".xls": workbook.grids}
_BLANKS = ("", "-", "NA", "N/A", "n/a", "#N/A", "NULL", "null", "NaN", "nan", "None", "<NA>", "NaT", "\\N")
_PACKED_ROWS = 1_000_000
_ROW = "row number"


def _as_text(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if pa.types.is_list(column.type) or pa.types.is_large_list(column.type):
        lists = column.cast(pa.list_(pa.string())).combine_chunks()
        # One null item would make its whole list null.
        filled = pa.ListArray.from_arrays(lists.offsets, lists.values.fill_null(""))
        return pa.chunked_array([pc.binary_join(filled, "|")])
    if pa.types.is_floating(column.type):
        # Whole numbers with blanks among them were stored as floats, which print as 1e+10.
        whole = pc.and_(pc.equal(column, pc.floor(column)), pc.less(pc.abs(column), 2.0**53))
        integers = pc.if_else(whole, column, None).cast(pa.int64())
        return pc.coalesce(integers.cast(pa.string()), column.cast(pa.string()))
    return column


def _pack(batches: list[pa.RecordBatch]) -> pa.Table:
    """Hold each short cell in four bytes."""
    table, columns = pa.Table.from_batches(batches), {}
    for name, column in zip(table.column_names, table.columns, strict=True):
        if name != _ROW:
            column = _as_text(column).cast(pa.large_string() if name == "text" else pa.string())
        columns[name] = column if name in (_ROW, "text") else column.dictionary_encode().combine_chunks()
    return pa.table(columns)


def tidy(values: pd.Series) -> pd.Series:
    """Without spaces around them, and blank where a program has spelled a blank out."""
    values = values.str.strip()
    return values.mask(values.isin(_BLANKS))


def _unquoted(values: pd.Series) -> pd.Series:
    """A space after the separator leaves a cell's quotes in it."""
    return tidy(values.str.replace(r'^ +"([^"]*)" *$', r"\1", regex=True))


@dataclass(frozen=True)
class SourceTable:
    path: Path
    grid: Grid
    renamed: Mapping[str, str]
    as_written: Collection[str] = ()
    """`cohort.as_written`"""

    def _positions(self, name: str) -> list[int]:
        wanted = plain_name(self.renamed.get(name, name))
        return [at for at, header in enumerate(self.grid.headers) if plain_name(header) == wanted]

    def __contains__(self, name: str) -> bool:
        return bool(self._positions(name))

    def present(self, *names: str) -> list[str]:
        return [name for name in names if name in self]

    def require(self, *names: str, advice: str = "") -> None:
        if missing := [f"'{self.renamed.get(name, name)}'" for name in names if name not in self]:
            raise InputError(f"{self.path.name} has no column {' or '.join(missing)}. {advice}".strip())
        for name in names:
            if len(self._positions(name)) > 1:
                raise InputError(f"{self.path.name} has two columns named '{self.renamed.get(name, name)}'.")

    def refuse(self, faulty: pd.Series, problem: str) -> None:
        """Stop at the first true row of a mask over a column that `read` gave."""
        if faulty.any():
            column = self.renamed.get(faulty.name, faulty.name)
            raise InputError(f"{self.path.name}, column '{column}', row {faulty.idxmax()}: {problem}")

    def trusts(self, name: str) -> bool:
        names = {plain_name(name), plain_name(self.renamed.get(name, name))}
        return not names.isdisjoint(map(plain_name, self.as_written))

    def doubt(self, odd: pd.Series, problem: str) -> None:
        """`refuse`, for cells that the user may know to be right."""
        if not self.trusts(str(odd.name)):
            names = "+".join([*self.as_written, str(odd.name)])
            self.refuse(odd, f"{problem} To take the column as it is, --set cohort.as_written={names}.")

    def _packed(self, names: Sequence[str], sift: Sift | None) -> Iterator[pa.Table]:
        self.require(*names)
        positions = [self._positions(name)[0] for name in names]
        unique, row = list(dict.fromkeys(positions)), self.grid.first_row
        waiting: list[pa.RecordBatch] = []
        with closing(self.grid.read(unique)) as batches:
            for batch in batches:
                if sum(map(len, waiting)) > _PACKED_ROWS:
                    yield _pack(waiting)
                    waiting = []
                named = pa.record_batch([batch[unique.index(at)] for at in positions], names=names)
                waiting.append(
                    sift(named.append_column(_ROW, pa.arange(row, row + len(batch)))) if sift else named
                )
                row += len(batch)
        yield _pack(waiting or [pa.record_batch({name: pa.array([], pa.string()) for name in names})])

    def read(self, *names: str, sift: Sift | None = None) -> pd.DataFrame:
        """These columns, indexed by row number, without empty rows. All but `text` are categorical.

        `sift` thins out each batch as it streams by, so that the rest is never held.
        """
        try:
            table = pa.concat_tables(self._packed(names, sift))
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
            problem = f"one of the columns {', '.join(names)} holds neither text, numbers nor dates"
            raise InputError(f"{self.path.name}: {problem}.") from None
        frame = table.to_pandas(self_destruct=True, split_blocks=True, use_threads=False)
        frame.index = frame.pop(_ROW).to_numpy() if _ROW in frame else frame.index + self.grid.first_row
        filled = np.zeros(len(frame), bool)
        for name in frame:
            frame[name] = tidy(frame[name]) if name == "text" else recode(frame[name], _unquoted)
            filled |= frame[name].notna().to_numpy()
        pa.default_memory_pool().release_unused()
        # Empty rows at the end are the usual ones, and a slice drops those without a copy.
        count = filled.sum()
        return frame.iloc[:count] if filled[:count].all() else frame[filled]


def open_table(
    path: Path,
    expected: Iterable[str],
    renamed: Mapping[str, str] = {},
    text_grids: Callable[[Path], Iterator[Grid]] = delimited.grids,
) -> SourceTable:
    """Find the sheet, separator and header row that show the most of the expected columns."""
    wanted = {plain_name(renamed.get(name, name)) for name in expected}

    def matches(grid: Grid) -> int:
        return len(wanted.intersection(map(plain_name, grid.headers)))

    grids = list(_READERS.get(path.suffix.lower(), text_grids)(path))
    if not grids:
        raise InputError(f"{path.name} is empty.")
    best = max(grids, key=matches)
    if matches(best) and len({grid.sheet for grid in grids if matches(grid) == matches(best)}) > 1:
        raise InputError(f"{path.name} has such a table on several sheets. Put the rows to read on one.")
    return SourceTable(path, best, renamed)


def end_to_end(shards: Sequence[SourceTable], name: str) -> SourceTable:
    """Files with the same columns, in any order, as one table."""
    first = shards[0]
    if len(shards) == 1:
        return first

    def read(positions: Sequence[int]) -> Generator[pa.RecordBatch]:
        headers = [first.grid.headers[position] for position in positions]
        for shard in shards:
            shard.require(*headers)
            for batch in shard.grid.read([shard._positions(header)[0] for header in headers]):
                texts = (_as_text(pa.chunked_array([column])).cast(pa.string()) for column in batch.columns)
                yield pa.record_batch([text.combine_chunks() for text in texts], names=headers)

    path = first.path.with_name(f"{name} (its {len(shards)} files end to end)")
    return replace(first, path=path, grid=replace(first.grid, read=read))
