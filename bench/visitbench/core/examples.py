"""What a model trains on and predicts for."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from visitbench.core.fingerprints import digest_of, digest_of_buffers
from visitbench.core.names import DRUGS, NOTES
from visitbench.core.notes import Notes
from visitbench.core.ragged import Ragged, row_blocks
from visitbench.core.schema import Schema


@dataclass(frozen=True, eq=False)
class Examples:
    """Things to predict, each with what a model may read for it. What a task hides is absent."""

    schema: Schema
    patients: np.ndarray
    """A number for each example's patient. It groups examples and means nothing else."""
    history: Ragged
    """Each example's input visits, oldest first, as rows of `codes`, `notes` and `times`. Never empty."""
    times: np.ndarray
    """Each input visit's start: in days if the data has dates, or else as the data numbers it."""
    seen: Ragged
    """The labels that the patient has had before each example, even outside `history`."""
    targets: Ragged | None
    """Each example's true labels; None for the examples that `predict` is given."""
    codes: Mapping[str, Ragged] = field(default_factory=dict)
    """For each code stream, each input visit's codes as sorted places in `schema.streams`."""
    notes: Notes = field(default_factory=lambda: Notes.of([]))
    """Each input visit's note; no rows unless notes are an input."""
    attributes: Mapping[str, np.ndarray] = field(default_factory=dict)
    """Each example's number, or its category's place in `schema.attributes`. NaN where missing."""

    def __len__(self) -> int:
        return len(self.history)

    @property
    def drugs(self) -> Ragged:
        return self.codes[DRUGS] if DRUGS in self.codes else Ragged.empty(0)

    def truth(self) -> np.ndarray:
        """(examples, labels), boolean."""
        return self.known_targets.multi_hot(len(self.schema.labels))

    @property
    def known_targets(self) -> Ragged:
        if self.targets is None:
            raise ValueError("These examples have no targets: only `fit` is given them.")
        return self.targets

    def label_counts(self) -> np.ndarray:
        """(labels,): how many examples have each."""
        return np.bincount(self.known_targets.values, minlength=len(self.schema.labels))

    def visits_with(self, stream: str) -> Ragged:
        """`history`, less each example's own visit if that hides this stream. A row may then be empty."""
        if self.schema.reads_own is None or stream in self.schema.reads_own:
            return self.history
        return self.history.where(self.history.remaining > 0)

    def take(self, rows: np.ndarray) -> Examples:
        """These rows, in this order, with only the visits that they read."""
        return replace(
            self._with_history(self.history.take(rows)),
            patients=self.patients[rows],
            seen=self.seen.take(rows),
            targets=None if self.targets is None else self.targets.take(rows),
            attributes={name: values[rows] for name, values in self.attributes.items()},
        )

    def _with_history(self, history: Ragged) -> Examples:
        visits, renumbered = np.unique(history.values, return_inverse=True)
        return replace(
            self,
            history=Ragged(history.offsets, renumbered.astype(np.int32)),
            times=self.times[visits],
            codes={name: codes.take(visits) for name, codes in self.codes.items()},
            notes=self.notes.take(visits) if len(self.notes) else self.notes,
        )

    def blocks(self) -> Iterator[Examples]:
        """The same examples, few enough at a time for their scores to take little memory."""
        for rows in row_blocks(len(self), len(self.schema.labels)):
            yield self if rows.stop - rows.start == len(self) else self.take(np.arange(rows.start, rows.stop))

    def reading(self, inputs: Collection[str]) -> Examples:
        """What a model sees that reads only these streams and attributes."""
        narrowed = replace(
            self,
            schema=self.schema.reading(inputs),
            codes={name: codes for name, codes in self.codes.items() if name in inputs},
            notes=self.notes if NOTES in inputs else Notes.of([]),
            attributes={name: values for name, values in self.attributes.items() if name in inputs},
        )
        history = self.history
        if not narrowed.schema.streams:
            history = Ragged.from_lengths(np.ones(len(self), int), np.zeros(len(self)))
            return replace(narrowed, history=history, times=np.zeros(1))
        if self.schema.skips_empty:
            streams: list[Ragged | Notes] = [
                *narrowed.codes.values(),
                *([narrowed.notes] if len(narrowed.notes) else []),
            ]
            kept = np.any([stream.lengths > 0 for stream in streams], axis=0)[history.values]
            needs_last = (history.where(kept).lengths == 0) | (self.schema.reads_own is not None)
            kept[history.offsets[1:][needs_last] - 1] = True
            history = history.where(kept)
        return narrowed._with_history(history.where(history.remaining < self.schema.max_history))

    def without_targets(self) -> Examples:
        return replace(self, targets=None)

    def arrays(self) -> dict[str, np.ndarray]:
        """All but the texts, by name and in the types that are stored."""
        arrays: dict[str, np.ndarray] = {
            "patients": self.patients.astype(np.int32),
            "times": self.times.astype(np.float64),
        }
        ragged = {"history": self.history, "seen": self.seen, "targets": self.known_targets, **self.codes}
        for name, rows in ragged.items():
            arrays[f"{name}.offsets"] = rows.offsets.astype(np.int64, copy=False)
            arrays[f"{name}.values"] = rows.values.astype(np.int32, copy=False)
        for number, values in enumerate(self.attributes.values()):
            arrays[f"attribute-{number}"] = values.astype(np.float64, copy=False)
        return arrays

    @cached_property
    def digest(self) -> str:
        """Of all that a trial on these examples can read."""
        arrays = [*self.arrays().values(), self.notes.rows.astype(np.int64)]
        content = digest_of_buffers(np.ascontiguousarray(array).data for array in arrays)
        return digest_of([self.schema.model_dump(exclude_defaults=True), content, self.notes.corpus.digest])
