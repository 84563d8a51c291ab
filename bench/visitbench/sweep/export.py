"""Test predictions as one long Parquet table."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow import csv

from visitbench.core.cohort import Cohort
from visitbench.core.errors import InputError
from visitbench.core.files import new_file
from visitbench.sweep.predictions import read_cohort, read_predictions
from visitbench.sweep.results import Results
from visitbench.sweep.store import Store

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


def export_predictions(results: Results, path: Path) -> int:
    """Write each chosen trial's predictions, one at a time; returns the number of rows."""
    chosen = [(cell.record, trial) for cell in results.cells if (trial := cell.chosen)]
    if not chosen:
        raise InputError(f"'{results.run.name}' has no finished split to export yet.")
    written = 0
    options = {"store_schema": False, "use_dictionary": [name for name in _SCHEMA.names if name != "score"]}
    with new_file(path, private=True) as draft, pq.ParquetWriter(draft, _SCHEMA, **options) as writer:
        for cell, trial in chosen:
            cohort = read_cohort(results.store, trial.spec.cohort)
            predictions = read_predictions(results.store, trial)
            same = np.zeros(predictions.scores.size, np.int32)
            columns = long_columns(cohort, predictions.rows, predictions.scores) | {
                "cohort": pa.DictionaryArray.from_arrays(same, [cell.cohort]),
                "model": pa.DictionaryArray.from_arrays(same, [cell.model]),
                "split": same + cell.split,
                "truth": cohort.examples.take(predictions.rows).truth().ravel().view(np.int8),
            }
            writer.write_table(pa.table(columns, _SCHEMA))
            written += len(same)
    return written
