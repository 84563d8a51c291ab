"""Patient-level files that a user asks for: where they may go, and how they are written."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pyarrow import csv

from visitbench.core.errors import InputError
from visitbench.core.files import new_file
from visitbench.results.outputs import FORMULA
from visitbench.store.store import Store

SUFFIXES = (".csv", ".parquet")
_OWN_TITLE = " · visitbench</title>".encode()
_OWN_COLUMNS = (
    "cohort model split patient_id visit_id label score truth",
    "cohort split role patient_id visit_id",
    "patient_id visit_id label score name predicted truth",
    "patient_id visit_id label score name predicted",
)


def private_target(store: Store, path: Path, suffixes: tuple[str, ...]) -> Path:
    """Check where a user wants a patient-level file."""
    if path.suffix.lower() not in suffixes or path.is_dir():
        raise InputError(f"--to must name a {' or '.join(suffixes)} file, not {path}.")
    if path.exists() and not _replaceable(path):
        raise InputError(f"--to would overwrite {path}, which visitbench did not write. Choose another name.")
    for name in store.run_names():
        if path.resolve().is_relative_to((store.out / name).resolve()):
            raise InputError(
                f"{store.out / name} is for sharing, and this file is patient-level. Change --to."
            )
    return path


def _replaceable(path: Path) -> bool:
    """Whether this is an earlier output, and so cannot be the user's data."""
    if not path.stat().st_size:
        return True
    if path.suffix.lower() == ".html":
        return _OWN_TITLE in path.read_bytes()
    try:
        schema = pq.read_schema(path) if path.suffix.lower() == ".parquet" else csv.open_csv(path).schema
    except pa.ArrowInvalid:
        return False
    return " ".join(schema.names) in _OWN_COLUMNS


def write_tables(path: Path, tables: Iterator[pa.Table]) -> int:
    """As CSV or Parquet, by the file's ending. Only its owner can read it. Returns the number of rows."""
    as_csv = path.suffix.lower() == ".csv"
    tables = map(_as_text, tables) if as_csv else tables
    first, written = next(tables), 0
    with new_file(path, private=True) as draft:
        if as_csv:
            writer = csv.CSVWriter(draft, first.schema)
        else:
            repeating = [name for name in first.column_names if name != "score"]
            writer = pq.ParquetWriter(draft, first.schema, store_schema=False, use_dictionary=repeating)
        with writer:
            for table in chain([first], tables):
                writer.write_table(table)
                written += len(table)
    return written


def _as_text(table: pa.Table) -> pa.Table:
    """Put an apostrophe before text that a spreadsheet would run."""

    def quoted(column: pa.Array) -> pa.Array:
        if not pa.types.is_dictionary(column.type):
            return column
        return pc.replace_substring_regex(column.dictionary, FORMULA, r"'\0").take(column.indices)

    return pa.table({name: quoted(table[name].chunk(0)) for name in table.column_names})
