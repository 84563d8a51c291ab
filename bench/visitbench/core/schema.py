"""What a model is told about a cohort: vocabularies and public knowledge, never patients."""

from functools import cached_property
from typing import Literal

import numpy as np
from pydantic import BaseModel

from visitbench.core.settings import Task


class Schema(BaseModel, frozen=True):
    task: Task
    labels: tuple[str, ...]
    """The target vocabulary: one column of `predict`'s result each."""
    drugs: tuple[str, ...] = ()
    """The input vocabulary for prescriptions. It includes every label."""
    repeats: bool = False
    """Whether a target may hold drugs that the patient has had before."""
    max_history: int = 4
    """The most input visits that a prescription example has."""
    interactions: tuple[tuple[int, int], ...] | None = None
    """Pairs of labels that interact, the smaller number first; None where unknown."""
    molecules: tuple[tuple[str, ...], ...] | None = None
    """Each label's SMILES strings, possibly none; None where unknown."""
    descriptions: tuple[str, ...] = ()
    """For notes, the texts that label attention reads. There may be more of them than labels."""

    def has(self, need: Literal["interactions", "molecules", "repeats"]) -> bool:
        return self.repeats if need == "repeats" else getattr(self, need) is not None

    @cached_property
    def drug_of_label(self) -> np.ndarray:
        """Each label's place in `drugs`: `multi_hot[:, drug_of_label]` turns inputs into labels."""
        place = {drug: number for number, drug in enumerate(self.drugs)}
        return np.array([place[label] for label in self.labels], np.int64)

    def interaction_matrix(self) -> np.ndarray:
        """(labels, labels), boolean, symmetric, with an empty diagonal."""
        matrix = np.zeros((len(self.labels),) * 2, bool)
        first, second = np.array(self.interactions or (), np.int64).reshape(-1, 2).T
        matrix[first, second] = matrix[second, first] = True
        return matrix
