"""A run's examples and test predictions, as long tables with IDs."""

from collections.abc import Callable, Iterator

import numpy as np
import pyarrow as pa

from visitbench.core.cohort import Cohort
from visitbench.core.errors import InputError
from visitbench.core.names import NOTES
from visitbench.core.ragged import Ragged, row_blocks
from visitbench.core.split import ROLES
from visitbench.results.entries import entries_of
from visitbench.results.runs import Results
from visitbench.store.cohorts import read_cohort, read_split

_TEXT = pa.dictionary(pa.int32(), pa.string())
_SCHEMA = pa.schema(
    {"cohort": _TEXT, "model": _TEXT, "split": pa.int32(), "patient_id": _TEXT, "visit_id": _TEXT}
    | {"label": _TEXT, "score": pa.float32(), "truth": pa.int8()}
)


def repeated(names: pa.Array, places: np.ndarray) -> pa.DictionaryArray:
    """`names[places]`, without copying the text."""
    used, places = np.unique(places, return_inverse=True)
    return names.take(used).cast(pa.string()).dictionary_encode().take(places)


def _constant(text: str, zeros: np.ndarray) -> pa.DictionaryArray:
    return pa.DictionaryArray.from_arrays(zeros, [text])


def id_columns(cohort: Cohort, rows: np.ndarray) -> dict[str, pa.Array]:
    return {
        "patient_id": repeated(cohort.patient_ids, cohort.examples.patients[rows]),
        "visit_id": repeated(cohort.visit_ids, rows),
    }


def long_columns(cohort: Cohort, rows: np.ndarray, scores: np.ndarray) -> dict[str, pa.Array]:
    """A row for each of these examples and each label."""
    examples, labels = np.indices(scores.shape, np.int32).reshape(2, -1)
    return {name: ids.take(examples) for name, ids in id_columns(cohort, rows).items()} | {
        "label": pa.DictionaryArray.from_arrays(labels, cohort.schema.labels),
        "score": pa.array(scores.ravel()),
    }


def prediction_tables(
    results: Results, wanted: Callable[[str, str, int], bool] = lambda *_: True
) -> Iterator[pa.Table]:
    """Each entry's test predictions, a block at a time. `wanted` gets its cohort, model and split."""
    entries = [
        (cohort.name, model, split, entry)
        for cohort in results.run.cohorts
        for model, by_split in entries_of(results, cohort).items()
        for split, entry in by_split.items()
        if wanted(cohort.name, model, split)
    ]
    if not entries:
        raise InputError(f"'{results.run.name}' has no finished split to export yet.")
    for cohort, model, split, entry in entries:
        tested = entry.split.test
        targets = entry.cohort.examples.known_targets
        labels = len(entry.cohort.schema.labels)
        for block, scores in zip(row_blocks(len(tested), labels), entry.predictions("test"), strict=True):
            same = np.zeros(scores.size, np.int32)
            columns = long_columns(entry.cohort, tested[block], scores) | {
                "cohort": _constant(cohort, same),
                "model": _constant(model, same),
                "split": same + split,
                "truth": targets.take(tested[block]).multi_hot(labels, np.int8).ravel(),
            }
            yield pa.table(columns, _SCHEMA)


def example_tables(results: Results) -> Iterator[pa.Table]:
    """Who trains, validates and is tested in each split."""
    for record in results.run.cohorts:
        cohort = read_cohort(results.store, record.summary.digest)
        for number, digest in enumerate(record.rows):
            split = read_split(results.store, digest)
            for role in ROLES:
                rows = getattr(split, role)
                same = np.zeros(len(rows), np.int32)
                columns = {
                    "cohort": _constant(record.name, same),
                    "split": same + number,
                    "role": _constant(role, same),
                }
                yield pa.table(columns | id_columns(cohort, rows))


def cohort_table(name: str, cohort: Cohort) -> pa.Table:
    """A row for each example: its attributes, its input visits' codes or texts, and its true labels."""
    examples, schema, count = cohort.examples, cohort.schema, len(cohort.examples)

    def lists(rows: Ragged, values: pa.Array) -> pa.Array:
        return pa.LargeListArray.from_arrays(rows.offsets, values.take(rows.values))

    columns = {"cohort": _constant(name, np.zeros(count, np.int32))} | id_columns(cohort, np.arange(count))
    for stream, vocabulary in schema.streams.items():
        if stream == NOTES:
            visits = examples.notes.corpus.texts.take(examples.notes.rows)
        else:
            visits = lists(examples.codes[stream], pa.array(vocabulary, pa.string()))
        columns[stream] = lists(examples.history, visits)
    columns["targets"] = lists(examples.known_targets, pa.array(schema.labels))
    return pa.table(columns | {key: values for key, values in cohort.facts.items() if key not in columns})
