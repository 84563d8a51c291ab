"""Lists of lists of integers, without padding."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np
from numpy.typing import DTypeLike

_CELLS_AT_ONCE = 4_000_000


def spans(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """`range(start, start + length)` for each pair, end to end."""
    return np.repeat(starts - (np.cumsum(lengths) - lengths), lengths) + np.arange(lengths.sum())


def row_blocks(rows: int, columns: int) -> list[slice]:
    """The rows of a dense matrix, in blocks that take little memory."""
    step = max(1, _CELLS_AT_ONCE // columns)
    return [slice(start, min(start + step, rows)) for start in range(0, rows, step)]


def from_blocks(blocks: Iterable[np.ndarray], rows: int, columns: int) -> np.ndarray:
    """The scores of `row_blocks` as one matrix, without holding them twice."""
    whole = np.empty((rows, columns), np.float32)
    for place, block in zip(row_blocks(rows, columns), blocks, strict=True):
        whole[place] = block
    return whole


@dataclass(frozen=True, eq=False)
class Ragged:
    """Row `i` is `values[offsets[i]:offsets[i + 1]]`."""

    offsets: np.ndarray
    values: np.ndarray

    @classmethod
    def from_lengths(cls, lengths: np.ndarray, values: np.ndarray) -> Ragged:
        offsets = np.zeros(len(lengths) + 1, np.int64)
        np.cumsum(lengths, out=offsets[1:])
        return cls(offsets, values.astype(np.int32, copy=False))

    @classmethod
    def empty(cls, rows: int) -> Ragged:
        return cls(np.zeros(rows + 1, np.int64), np.zeros(0, np.int32))

    @classmethod
    def from_lists(cls, rows: Iterable[Sequence[int]]) -> Ragged:
        rows = list(rows)
        lengths = np.fromiter(map(len, rows), np.int64, len(rows))
        return cls.from_lengths(lengths, np.fromiter(chain.from_iterable(rows), np.int32))

    @classmethod
    def from_multi_hot(cls, matrix: np.ndarray) -> Ragged:
        return cls.from_lengths(np.count_nonzero(matrix, axis=1), np.nonzero(matrix)[1])

    @classmethod
    def joined(cls, parts: Iterable[Ragged]) -> Ragged:
        """The rows of each part, one part after another."""
        lengths, values = zip(*((part.lengths, part.values) for part in parts), strict=True)
        return cls.from_lengths(np.concatenate(lengths), np.concatenate(values))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, row: int) -> np.ndarray:
        row = range(len(self))[row]
        return self.values[self.offsets[row] : self.offsets[row + 1]]

    @property
    def lengths(self) -> np.ndarray:
        return np.diff(self.offsets)

    @property
    def owners(self) -> np.ndarray:
        """The row of each value."""
        return np.repeat(np.arange(len(self)), self.lengths)

    @property
    def remaining(self) -> np.ndarray:
        """How many values follow each in its row."""
        return np.repeat(self.offsets[1:], self.lengths) - 1 - np.arange(len(self.values))

    @property
    def last(self) -> np.ndarray:
        """The last value of each row. No row may be empty."""
        return self.values[self.offsets[1:] - 1]

    def take(self, rows: np.ndarray) -> Ragged:
        starts = self.offsets[rows]
        lengths = self.offsets[rows + 1] - starts
        return Ragged.from_lengths(lengths, self.values[spans(starts, lengths)])

    def where(self, kept: np.ndarray) -> Ragged:
        """The same rows, with only the values that a mask over `values` keeps."""
        dropped = np.searchsorted(np.flatnonzero(~kept), self.offsets)
        return Ragged(self.offsets - dropped, self.values[kept])

    def multi_hot(self, width: int, dtype: DTypeLike = bool) -> np.ndarray:
        matrix = np.zeros((len(self), width), dtype)
        matrix[self.owners, self.values] = 1
        return matrix
