"""New patients' scores as tables."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from visitbench.core.new_patients import NewPatients
from visitbench.core.ragged import row_blocks
from visitbench.results.export import long_columns
from visitbench.results.trained import Predictor


def score_tables(predictor: Predictor, patients: NewPatients, names: dict[str, str]) -> Iterator[pa.Table]:
    """Columns: patient_id, visit_id, label, score, name, predicted, and truth where it is known."""
    cohort, labels = patients.cohort, patients.cohort.schema.labels
    shown = pa.array([names.get(label, label) for label in labels]).dictionary_encode()
    blocks = zip(
        row_blocks(len(cohort.examples), len(labels)), predictor.predict(cohort.examples), strict=True
    )
    for block, scores in blocks:
        rows = np.arange(block.start, block.stop)
        truth = cohort.examples.known_targets.take(rows).multi_hot(len(labels), np.int8)
        columns = long_columns(cohort, rows, scores)
        columns["name"] = shown.take(columns["label"].indices)
        columns["predicted"] = pa.array((scores > np.asarray(predictor.threshold, np.float32)).ravel())
        columns["truth"] = pa.array(truth.ravel(), mask=np.repeat(~patients.known[rows], len(labels)))
        yield pa.table(columns)
