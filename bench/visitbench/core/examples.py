"""What a model trains on and predicts for."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from hashlib import sha256

import numpy as np
import pyarrow as pa

from visitbench.core.ragged import Ragged
from visitbench.core.schema import Schema


@dataclass(frozen=True, eq=False)
class Corpus:
    """All of a cohort's notes, test patients' included: for work that learns nothing, such as tokenising."""

    texts: pa.LargeStringArray

    @cached_property
    def digest(self) -> str:
        digest = sha256()
        for text in self.texts:
            encoded = text.as_buffer()
            digest.update(len(encoded).to_bytes(8, "little"))
            digest.update(encoded)
        return digest.hexdigest()[:32]


@dataclass(frozen=True, eq=False)
class Notes:
    """One note for each visit of a set of examples. Iterate over it to learn from them."""

    corpus: Corpus
    rows: np.ndarray
    """Each visit's row in the corpus."""

    @classmethod
    def of(cls, texts: Sequence[str] | pa.Array) -> Notes:
        return cls(Corpus(pa.array(texts, pa.large_string())), np.arange(len(texts)))

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, visit: int) -> str:
        return self.corpus.texts[int(self.rows[visit])].as_py()

    def __iter__(self) -> Iterator[str]:
        return (self[visit] for visit in range(len(self)))

    def take(self, visits: np.ndarray) -> Notes:
        return Notes(self.corpus, self.rows[visits])


@dataclass(frozen=True, eq=False)
class Examples:
    """Things to predict, each with the visits that a model may read for it."""

    schema: Schema
    patients: np.ndarray
    """A number for each example's patient. It groups examples and means nothing else."""
    history: Ragged
    """Each example's input visits, oldest first, as rows of `drugs` or `notes`. Never empty.

    Prescriptions: the latest visits before the one to predict.
    Notes: all of the patient's visits up to the one to label, which is the last.
    """
    drugs: Ragged
    """Each visit's drugs, as sorted places in `schema.drugs`. No rows for notes."""
    notes: Notes
    """Each visit's note. No rows for prescriptions."""
    seen: Ragged
    """For prescriptions, the labels that the patient had in any earlier visit, even outside `history`."""
    targets: Ragged | None
    """Each example's true labels; None for the examples that `predict` is given."""

    @classmethod
    def of_prescriptions(
        cls,
        schema: Schema,
        patients: np.ndarray,
        history: Ragged,
        drugs: Ragged,
        seen: Ragged,
        targets: Ragged | None,
    ) -> Examples:
        return cls(schema, patients, history, drugs, Notes.of([]), seen, targets)

    @classmethod
    def of_notes(
        cls, schema: Schema, patients: np.ndarray, history: Ragged, notes: Notes, targets: Ragged | None
    ) -> Examples:
        nothing = Ragged.from_lists([()] * len(patients))
        return cls(schema, patients, history, Ragged.from_lists([]), notes, nothing, targets)

    def __len__(self) -> int:
        return len(self.history)

    def truth(self) -> np.ndarray:
        """(examples, labels), boolean."""
        if self.targets is None:
            raise ValueError("These examples have no targets: only `fit` is given them.")
        return self.targets.multi_hot(len(self.schema.labels))

    def take(self, rows: np.ndarray) -> Examples:
        """These rows, in this order, with only the visits that they read."""
        history = self.history.take(rows)
        visits, renumbered = np.unique(history.values, return_inverse=True)
        return Examples(
            self.schema,
            self.patients[rows],
            Ragged(history.offsets, renumbered.astype(np.int32)),
            self.drugs.take(visits) if len(self.drugs) else self.drugs,
            self.notes.take(visits) if len(self.notes) else self.notes,
            self.seen.take(rows),
            None if self.targets is None else self.targets.take(rows),
        )

    def without_targets(self) -> Examples:
        return replace(self, targets=None)
