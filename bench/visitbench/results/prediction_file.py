"""New patients' scores as tables, and as a file."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv, parquet

from visitbench.core.files import new_file
from visitbench.core.new_patients import NewPatients
from visitbench.core.ragged import row_blocks
from visitbench.results.export import long_columns
from visitbench.results.outputs import FORMULA
from visitbench.results.trained import Predictor

SUFFIXES = (".csv", ".parquet")


def score_tables(predictor: Predictor, patients: NewPatients, names: dict[str, str]) -> Iterator[pa.Table]:
    """Columns: patient_id, visit_id, label, score, name, predicted, and truth where it is known."""
    cohort, labels = patients.cohort, patients.cohort.schema.labels
    blocks = zip(
        row_blocks(len(cohort.examples), len(labels)), predictor.predict(cohort.examples), strict=True
    )
    for block, scores in blocks:
        rows = np.arange(block.start, block.stop)
        truth = cohort.examples.known_targets.take(rows).multi_hot(len(labels), np.int8)
        columns = long_columns(cohort, rows, scores)
        columns["name"] = pa.DictionaryArray.from_arrays(
            columns["label"].indices, [names.get(x, x) for x in labels]
        )
        columns["predicted"] = pa.array((scores > np.asarray(predictor.threshold, np.float32)).ravel())
        columns["truth"] = pa.array(truth.ravel(), mask=np.repeat(~patients.known[rows], len(labels)))
        yield pa.table(columns)


def write_tables(path: Path, tables: Iterator[pa.Table]) -> None:
    """As CSV or Parquet, by the file's ending. Only its owner can read it."""
    as_csv = path.suffix.lower() == ".csv"
    tables = map(_as_text, tables) if as_csv else tables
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


def _as_text(table: pa.Table) -> pa.Table:
    """Put an apostrophe before text that a spreadsheet would run."""

    def quoted(column: pa.Array) -> pa.Array:
        if not pa.types.is_dictionary(column.type):
            return column
        return pc.replace_substring_regex(column.dictionary, FORMULA, r"'\0").take(column.indices)

    return pa.table({name: quoted(table[name].chunk(0)) for name in table.column_names})
