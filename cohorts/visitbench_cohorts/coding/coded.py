"""A stream's rows, with what each means."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from visitbench.core import limits
from visitbench.core.ragged import Ragged


@dataclass(frozen=True)
class Coded:
    vocabulary: tuple[str, ...]
    entries: np.ndarray
    """Each row's entry: one of the distinct ways in which the data writes a code."""
    meanings: Ragged
    """Each entry's places in the vocabulary, possibly none."""

    @classmethod
    def of(cls, entries: np.ndarray, names: pd.Series, count: int) -> "Coded":
        """`names` is indexed by entry, and an entry may have several or none."""
        names = names.dropna().sort_index()
        places, vocabulary = pd.factorize(names, sort=True)
        limits.CODES.check(len(vocabulary))
        return cls(
            tuple(vocabulary), entries, Ragged.from_lengths(np.bincount(names.index, minlength=count), places)
        )
