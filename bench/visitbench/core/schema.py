"""What a model is told about a cohort: vocabularies and public knowledge, never patients."""

from __future__ import annotations

from collections.abc import Collection
from functools import cached_property
from typing import Literal

import numpy as np
from pydantic import BaseModel

from visitbench.core.names import DRUGS, ObjectiveName

Need = Literal["interactions", "molecules", "repeats", "drug_labels", "drugs_in_every_visit"]


class Schema(BaseModel, frozen=True):
    objective: ObjectiveName
    labels: tuple[str, ...]
    """The target vocabulary: one column of `predict`'s result each."""
    streams: dict[str, tuple[str, ...]] = {}
    """The vocabulary of each input stream. That of notes is empty."""
    attributes: dict[str, tuple[str, ...] | None] = {}
    """The categories of each input attribute; None for a number."""
    drug_labels: bool = False
    """Whether the labels are drugs. The vocabulary of drugs then includes them all."""
    repeats: bool = False
    """Whether a target may hold labels that the patient has had before."""
    max_history: int = 4
    """The most input visits that an example has."""
    reads_own: tuple[str, ...] | None = None
    """If an example's last input visit is its own, the streams that it shows."""
    skips_empty: bool = False
    """Whether a visit with nothing to read is left out of histories."""
    interactions: tuple[tuple[int, int], ...] | None = None
    """Pairs of labels that interact, the smaller number first; None where unknown."""
    molecules: tuple[tuple[str, ...], ...] | None = None
    """Each label's SMILES strings, possibly none; None where unknown."""
    descriptions: tuple[str, ...] = ()
    """The texts that label attention reads. There may be more of them than labels."""

    @property
    def drugs(self) -> tuple[str, ...]:
        return self.streams.get(DRUGS, ())

    @property
    def inputs(self) -> tuple[str, ...]:
        return (*self.streams, *self.attributes)

    def has(self, need: Need) -> bool:
        return {
            "interactions": self.interactions is not None,
            "molecules": self.molecules is not None,
            "repeats": self.repeats,
            "drug_labels": self.drug_labels and DRUGS in self.streams,
            "drugs_in_every_visit": self.skips_empty and list(self.streams) == [DRUGS],
        }[need]

    def reading(self, inputs: Collection[str]) -> Schema:
        """With only these streams and attributes."""
        fields = {name: getattr(self, name) for name in type(self).model_fields}
        fields["streams"] = {name: codes for name, codes in self.streams.items() if name in inputs}
        fields["attributes"] = {name: kinds for name, kinds in self.attributes.items() if name in inputs}
        if self.reads_own is not None:
            fields["reads_own"] = tuple(name for name in self.reads_own if name in inputs)
        return Schema(**fields)

    @cached_property
    def drug_of_label(self) -> np.ndarray:
        """Each label's place in `drugs`: `multi_hot[:, drug_of_label]` turns inputs into labels."""
        if not self.has("drug_labels"):
            raise ValueError(
                "This cohort's labels are not input drugs. Give the model needs = ('drug_labels',)."
            )
        place = {drug: number for number, drug in enumerate(self.drugs)}
        places = np.array([place[label] for label in self.labels], np.int64)
        places.flags.writeable = False
        return places

    def interaction_matrix(self) -> np.ndarray:
        """(labels, labels), boolean, symmetric, with an empty diagonal."""
        matrix = np.zeros((len(self.labels),) * 2, bool)
        first, second = np.array(self.interactions or (), np.int64).reshape(-1, 2).T
        matrix[first, second] = matrix[second, first] = True
        return matrix
