"""Test predictions as one long Parquet table."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow import csv

from visitbench.core.cohort import Cohort
from visitbench.core.errors import InputError
from visitbench.core.files import new_file
from visitbench.core.ragged import row_blocks
from visitbench.results.entries import entries_of
from visitbench.results.runs import Results
from visitbench.store.store import Store

_TEXT = pa.dictionary(pa.int32(), pa.string())
_SCHEMA = pa.schema(
    {"cohort": _TEXT, "model": _TEXT, "split": pa.int32(), "patient_id": _TEXT, "visit_id": _TEXT}
    | {"label": _TEXT, "score": pa.float32(), "truth": pa.int8()}
)


def private_target(store: Store, path: Path, suffixes: tuple[str, ...]) -> Path:
    """Check where a user wants a patient-level file."""
    if path.suffix.lower() not in suffixes or path.is_dir():
        raise InputError(f"--to must name a {' or '.join(suffixes)} file, not {path}.")
    if path.exists() and not _replaceable(path):
        raise InputError(f"--to would overwrite {path}, which is not a file of scores. Choose another name.")
    for name in store.run_names():
        if path.resolve().is_relative_to((store.out / name).resolve()):
            raise InputError(
                f"{store.out / name} is for sharing, and this file is patient-level. Change --to."
            )
    return path


def _replaceable(path: Path) -> bool:
    """Whether this is an earlier output, and so cannot be the user's data."""
    if path.suffix.lower() == ".html" or not path.stat().st_size:
        return True
    try:
        columns = (
            pq.read_schema(path) if path.suffix.lower() == ".parquet" else csv.open_csv(path).schema
        ).names
    except pa.ArrowInvalid:
        return False
    return {"patient_id", "visit_id", "label", "score"} <= set(columns)


def repeated(names: pa.Array, places: np.ndarray) -> pa.DictionaryArray:
    """`names[places]`, without copying the text."""
    used, places = np.unique(places, return_inverse=True)
    return pa.DictionaryArray.from_arrays(places.astype(np.int32), names.take(used).cast(pa.string()))


def long_columns(cohort: Cohort, rows: np.ndarray, scores: np.ndarray) -> dict[str, pa.Array]:
    """A row for each of these examples and each label."""
    examples, labels = np.indices(scores.shape, np.int32).reshape(2, -1)
    return {
        "patient_id": repeated(cohort.patient_ids, cohort.examples.patients[rows]).take(examples),
        "visit_id": repeated(cohort.visit_ids, rows).take(examples),
        "label": pa.DictionaryArray.from_arrays(labels, cohort.schema.labels),
        "score": pa.array(scores.ravel()),
    }


def prediction_tables(results: Results) -> Iterator[pa.Table]:
    """Each entry's test predictions, a block of examples at a time."""
    entries = [
        (cohort.name, model, split, entry)
        for cohort in results.run.cohorts
        for model, by_split in entries_of(results, cohort).items()
        for split, entry in by_split.items()
    ]
    if not entries:
        raise InputError(f"'{results.run.name}' has no finished split to export yet.")
    for cohort, model, split, entry in entries:
        tested, targets, labels = (
            entry.split.test,
            entry.cohort.examples.known_targets,
            len(entry.cohort.schema.labels),
        )
        for block, scores in zip(row_blocks(len(tested), labels), entry.predictions("test"), strict=True):
            same = np.zeros(scores.size, np.int32)
            columns = long_columns(entry.cohort, tested[block], scores) | {
                "cohort": pa.DictionaryArray.from_arrays(same, [cohort]),
                "model": pa.DictionaryArray.from_arrays(same, [model]),
                "split": same + split,
                "truth": targets.take(tested[block]).multi_hot(labels, np.int8).ravel(),
            }
            yield pa.table(columns, _SCHEMA)


def export_predictions(results: Results, path: Path) -> int:
    """Returns the number of rows."""
    written = 0
    options = {"store_schema": False, "use_dictionary": [name for name in _SCHEMA.names if name != "score"]}
    with new_file(path, private=True) as draft, pq.ParquetWriter(draft, _SCHEMA, **options) as writer:
        for table in prediction_tables(results):
            writer.write_table(table)
            written += len(table)
    return written
