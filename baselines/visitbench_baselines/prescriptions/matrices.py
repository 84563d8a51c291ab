"""Sparse matrices on the host."""

from collections.abc import Hashable, Iterable

import numpy as np
from scipy import sparse

from visitbench.core.ragged import Ragged
from visitbench.training.features import multi_hot


def tally(rows: Iterable[Iterable[Hashable]]) -> tuple[sparse.csr_array, list]:
    """(rows, distinct things): how often each row holds each. Also the things, as they first appear."""
    columns: dict[Hashable, int] = {}
    numbered = Ragged.from_lists([columns.setdefault(thing, len(columns)) for thing in row] for row in rows)
    return multi_hot(numbered, len(columns)), list(columns)


def averaging(matrix: sparse.csr_array) -> sparse.csr_array:
    """The matrix with each row that is not empty scaled to sum to 1."""
    return sparse.csr_array(matrix.multiply(1 / np.maximum(matrix.sum(axis=1), 1)[:, None]))
