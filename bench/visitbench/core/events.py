"""One stream of a patient record: each visit's codes, and when each became known."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from visitbench.core.ragged import Ragged

ROWS_AT_ONCE = 1_000_000
Triples = tuple[np.ndarray, np.ndarray, np.ndarray]
"""Visits, codes and times, with one entry for each event."""


def _earliest(keys: np.ndarray, times: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct keys in order, each with its earliest time."""
    order = np.argsort(keys)
    keys = keys[order]
    starts = np.flatnonzero(np.diff(keys, prepend=-1))
    return keys[starts], np.minimum.reduceat(times[order], starts) if len(keys) else times


@dataclass(frozen=True, eq=False)
class Events:
    vocabulary: tuple[str, ...]
    codes: Ragged
    """Each visit's codes, as sorted and distinct places in the vocabulary."""
    times: np.ndarray
    """When each of `codes.values` became known."""

    @classmethod
    def of(cls, vocabulary: Sequence[str], batches: Iterable[Triples], visits: int) -> Events:
        """From events in any order and with any repeats."""
        width = max(1, len(vocabulary))
        parts = [_earliest(rows.astype(np.int64) * width + codes, times) for rows, codes, times in batches]
        keys, times = (np.concatenate(column) for column in zip(*parts, strict=True))
        del parts
        if (keys[1:] <= keys[:-1]).any():
            keys, times = _earliest(keys, times)
        offsets = np.searchsorted(keys, np.arange(visits + 1) * width)
        keys %= width
        return cls(tuple(vocabulary), Ragged(offsets, keys.astype(np.int32)), times)

    @classmethod
    def flags(cls, labels: str | Sequence[str], true: np.ndarray) -> Events:
        """Targets from a boolean array: (visits,) for one label, or (visits, labels)."""
        vocabulary = (labels,) if isinstance(labels, str) else tuple(labels)
        codes = Ragged.from_multi_hot(np.asarray(true, bool).reshape(-1, len(vocabulary)))
        return cls(vocabulary, codes, np.full(len(codes.values), np.inf))

    @property
    def counts(self) -> np.ndarray:
        """(visits,): how many codes each has."""
        return self.codes.lengths

    def where(self, kept: np.ndarray) -> Events:
        """Only the events that a mask over `codes.values` keeps."""
        return Events(self.vocabulary, self.codes.where(kept), self.times[kept])

    def renamed(self, names: Sequence[str | None], vocabulary: Sequence[str] | None = None) -> Events:
        """Each code under a new name. Codes of one name merge; those outside the vocabulary are dropped."""
        vocabulary = sorted({name for name in names if name}) if vocabulary is None else vocabulary
        if tuple(names) == tuple(vocabulary):
            return Events(tuple(vocabulary), self.codes, self.times)
        place = {name: number for number, name in enumerate(vocabulary)}
        places = np.array([place.get(name or "", -1) for name in names], np.int32)

        def batches() -> Iterator[Triples]:
            for part in self.parts():
                visits, codes = self.visits_of(part), places[self.codes.values[part]]
                yield visits[codes >= 0], codes[codes >= 0], self.times[part][codes >= 0]

        return Events.of(vocabulary, batches(), len(self.codes))

    def within(self, vocabulary: Sequence[str]) -> Events:
        """Numbered as in another vocabulary, without the codes that it lacks."""
        return self.renamed(self.vocabulary, vocabulary)

    def parts(self, boundaries: np.ndarray | None = None) -> list[slice]:
        """Slices of `codes.values` that are small enough to work on, cut only where these visits begin."""
        starts = self.codes.offsets if boundaries is None else self.codes.offsets[boundaries]
        wanted = np.arange(ROWS_AT_ONCE, len(self.times), ROWS_AT_ONCE)
        cuts = np.unique(starts[np.searchsorted(starts, wanted, "right") - 1]).tolist()
        return [slice(start, stop) for start, stop in zip([0, *cuts], [*cuts, len(self.times)], strict=True)]

    def visits_of(self, part: slice) -> np.ndarray:
        """The visit of each of `codes.values[part]`."""
        return np.repeat(np.arange(len(self.codes)), np.diff(self.codes.offsets.clip(part.start, part.stop)))

    def bounds(self) -> tuple[np.ndarray, np.ndarray]:
        """(visits,) twice: the time of each visit's first and last event; ∞ and −∞ if it has none."""
        filled = self.counts > 0
        first, last = np.full(len(filled), np.inf), np.full(len(filled), -np.inf)
        if filled.any():
            starts = self.codes.offsets[:-1][filled]
            first[filled], last[filled] = (f.reduceat(self.times, starts) for f in (np.minimum, np.maximum))
        return first, last
