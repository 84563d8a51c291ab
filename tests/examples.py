"""Examples from plain arrays."""

import numpy as np

from visitbench.core.examples import Examples
from visitbench.core.schema import Schema


def drug_schema(labels, drugs, **fields):
    return Schema(
        objective="sets",
        labels=labels,
        streams={"drugs": drugs},
        drug_labels=True,
        skips_empty=True,
        **fields,
    )


def drug_examples(schema, patients, history, drugs, seen, targets):
    return Examples(schema, patients, history, np.zeros(len(drugs)), seen, targets, {"drugs": drugs})
