"""Ragged arrays whose rows are sorted sets of drugs. Large ones are worked through in pieces."""

from collections.abc import Iterable, Iterator

import numpy as np

from visitbench.core.ragged import Ragged, spans

_BITS = 15  # holds any drug's number: see `limits.DRUGS`
_DRUG = (1 << _BITS) - 1
_ROWS_AT_ONCE = 20_000


def _keys(rows: np.ndarray, drugs: np.ndarray) -> np.ndarray:
    return rows.astype(np.int64) << _BITS | drugs


def _sorted_distinct(keys: np.ndarray) -> np.ndarray:
    keys.sort()
    return keys[np.append(True, keys[1:] != keys[:-1])] if len(keys) else keys


def _pieces(count: int) -> Iterator[np.ndarray]:
    return iter(np.split(np.arange(count), range(_ROWS_AT_ONCE, count, _ROWS_AT_ONCE)))


def sets_of_pairs(pairs: Iterable[tuple[np.ndarray, np.ndarray]], count: int) -> Ragged:
    """`count` rows from batches of (rows, drugs), in any order and with any repeats."""
    keys = _sorted_distinct(np.concatenate([_sorted_distinct(_keys(*batch)) for batch in pairs]))
    offsets = np.searchsorted(keys, np.arange(count + 1) << _BITS)
    keys &= _DRUG
    return Ragged(offsets, keys.astype(np.int32))


def renumbered(sets: Ragged, places: np.ndarray) -> Ragged:
    """Each drug replaced by its place, or dropped where that is -1."""

    def piece(rows: np.ndarray) -> Ragged:
        part = sets.take(rows)
        drugs = places[part.values]
        return sets_of_pairs([(part.owners[drugs >= 0], drugs[drugs >= 0])], len(rows))

    return Ragged.joined(map(piece, _pieces(len(sets))))


def first_appearances(sets: Ragged, patients: np.ndarray) -> Ragged:
    """Each row without the drugs of its patient's earlier rows. `patients` is sorted."""

    def piece(rows: np.ndarray) -> Ragged:
        part = sets.take(rows)
        owners = part.owners
        first = np.sort(np.unique(_keys(patients[rows][owners], part.values), return_index=True)[1])
        return Ragged.from_lengths(np.bincount(owners[first], minlength=len(rows)), part.values[first])

    cuts = np.searchsorted(patients, patients[_ROWS_AT_ONCE::_ROWS_AT_ONCE])
    return Ragged.joined(map(piece, np.split(np.arange(len(sets)), cuts)))


def unions(sets: Ragged, starts: np.ndarray, stops: np.ndarray) -> Ragged:
    """The union of rows `start` to `stop - 1`, for each such pair."""

    def piece(pairs: np.ndarray) -> Ragged:
        first = sets.offsets[starts[pairs]]
        lengths = sets.offsets[stops[pairs]] - first
        owners = np.repeat(np.arange(len(pairs)), lengths)
        return sets_of_pairs([(owners, sets.values[spans(first, lengths)])], len(pairs))

    return Ragged.joined(map(piece, _pieces(len(starts))))
