"""New patients' scores as a file."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv, parquet

from visitbench.core.cohort import Cohort
from visitbench.core.files import new_file
from visitbench.sweep.export import long_columns
from visitbench.sweep.outputs import FORMULA
from visitbench.sweep.trained import Trained

SUFFIXES = (".csv", ".parquet")
_ROWS_AT_ONCE = 1_000_000


def write_scores(path: Path, trained: Trained, patients: Cohort, scores: np.ndarray) -> None:
    """Columns: patient_id, visit_id, label, score, name, predicted."""
    as_csv = path.suffix.lower() == ".csv"
    tables = (_as_text(table) if as_csv else table for table in _tables(trained, patients, scores))
    first = next(tables)
    with new_file(path, private=True) as draft:
        if as_csv:
            writer = csv.CSVWriter(draft, first.schema)
        else:
            writer = parquet.ParquetWriter(draft, first.schema, store_schema=False)
        with writer:
            writer.write_table(first)
            for table in tables:
                writer.write_table(table)


def _tables(trained: Trained, patients: Cohort, scores: np.ndarray) -> Iterator[pa.Table]:
    names = [trained.cohort.summary.names.get(label, label) for label in patients.schema.labels]
    for rows in np.array_split(np.arange(len(scores)), scores.size // _ROWS_AT_ONCE + 1):
        columns = long_columns(patients, rows, scores[rows])
        columns["name"] = pa.DictionaryArray.from_arrays(columns["label"].indices, names)
        yield pa.table(
            columns | {"predicted": (scores[rows] > np.array(trained.trial.threshold, np.float32)).ravel()}
        )


def _as_text(table: pa.Table) -> pa.Table:
    """Put an apostrophe before text that a spreadsheet would run."""

    def quoted(column: pa.Array) -> pa.Array:
        if not pa.types.is_dictionary(column.type):
            return column
        return pc.replace_substring_regex(column.dictionary, FORMULA, r"'\0").take(column.indices)

    return pa.table({name: quoted(table[name].chunk(0)) for name in table.column_names})
