"""The rows of a cohort that train, validate and test."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from visitbench.core.files import new_file
from visitbench.core.fingerprints import digest_of_buffers

ROLES = ("train", "valid", "test")


@dataclass(frozen=True, eq=False)
class Split:
    train: np.ndarray
    valid: np.ndarray
    test: np.ndarray

    @cached_property
    def digest(self) -> str:
        return digest_of_buffers(getattr(self, role).astype(np.int64).data for role in ROLES)

    def save(self, path: Path) -> None:
        with new_file(path) as draft, draft.open("wb") as file:
            np.savez_compressed(file, train=self.train, valid=self.valid, test=self.test)

    @classmethod
    def load(cls, path: Path) -> Split:
        with np.load(path) as rows:
            return cls(**rows)
