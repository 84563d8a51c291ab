"""Examples as matrices, for models that need no torch."""

import numpy as np
from scipy import sparse

from visitbench.core.examples import Examples
from visitbench.core.names import DRUGS
from visitbench.core.ragged import Ragged
from visitbench.core.schema import Schema


def multi_hot(rows: Ragged, width: int) -> sparse.csr_array:
    """(rows, width): how often each row lists each column."""
    ones = np.ones(len(rows.values), np.float32)
    return sparse.csr_array((ones, rows.values, rows.offsets), (len(rows), width), copy=True)


def summed_visits(
    examples: Examples, stream: str, visits: Ragged, weights: np.ndarray | None = None
) -> sparse.csr_array:
    """(examples, codes): the sum of these visits of each example, each multi-hot and times its weight."""
    codes, chosen = examples.codes[stream], multi_hot(visits, len(examples.times))
    if weights is not None:
        chosen.data[:] = weights
    return chosen @ multi_hot(codes, len(examples.schema.streams[stream]))


def latest_visit(examples: Examples, stream: str) -> sparse.csr_array:
    """(examples, codes), multi-hot: the latest visit that shows this stream, if there is one."""
    visits = examples.visits_with(stream)
    return summed_visits(examples, stream, visits.where(visits.remaining == 0)).sorted_indices()


def label_past(examples: Examples) -> list[sparse.csr_array]:
    """(examples, labels) thrice: in the latest visit, the share of the visits before it, and ever had.

    The first two are empty unless the labels are input drugs.
    """
    ever = multi_hot(examples.seen, len(examples.schema.labels))
    if not examples.schema.has("drug_labels"):
        return [ever * 0, ever * 0, ever]
    visits = examples.visits_with(DRUGS)
    earlier = visits.where(visits.remaining > 0)
    share = summed_visits(examples, DRUGS, earlier, 1 / earlier.lengths[earlier.owners])
    labels = examples.schema.drug_of_label
    return [latest_visit(examples, DRUGS)[:, labels], share[:, labels], ever]


def attribute_width(schema: Schema) -> int:
    """A number takes a column, and one more that says it is missing. So does each category, and none."""
    return sum(2 if categories is None else len(categories) + 1 for categories in schema.attributes.values())


def attribute_scales(train: Examples) -> np.ndarray:
    """(attributes, 2): the mean and spread of each among the training examples."""
    scales = np.tile(np.array([0, 1], np.float32), (len(train.attributes), 1))
    for scale, values in zip(scales, train.attributes.values(), strict=True):
        if len(known := values[~np.isnan(values)]):
            scale[:] = known.mean(), known.std() or 1
    return scales


def attribute_matrix(examples: Examples, scales: np.ndarray) -> np.ndarray:
    """(examples, `attribute_width`)"""
    columns = [np.zeros((len(examples), 0))]
    for (name, categories), (mean, spread) in zip(examples.schema.attributes.items(), scales, strict=True):
        values = examples.attributes[name][:, None]
        known = (
            np.nan_to_num((values - mean) / spread)
            if categories is None
            else values == np.arange(len(categories))
        )
        columns += [known, np.isnan(values)]
    return np.hstack(columns, dtype=np.float32)
