"""Rules that a learned model must beat before its score means anything."""

from pathlib import Path

import numpy as np

from visitbench.core.context import Context
from visitbench.core.examples import Examples
from visitbench.core.model import Model


class ArrayModel(Model):
    """A model whose learning is one array."""

    weights: np.ndarray

    def save(self, folder: Path) -> None:
        np.savez(folder / "weights.npz", weights=self.weights)

    def load(self, folder: Path, context: Context) -> None:
        with np.load(folder / "weights.npz") as saved:
            self.weights = saved["weights"]


class Popularity(ArrayModel):
    """How often each drug is a training target. Where targets are new drugs, seen drugs score 0."""

    fixed_rule = True

    def fit(self, train: Examples, valid: Examples, context: Context) -> None:
        self.weights = train.truth().mean(axis=0, dtype=np.float64).astype(np.float32)

    def predict(self, examples: Examples) -> np.ndarray:
        scores = np.tile(self.weights, (len(examples), 1))
        return scores if self.schema.repeats else scores * ~examples.seen.multi_hot(len(self.weights))


class CopyLast(Model):
    """The drugs of the latest visit."""

    needs = ("repeats",)
    fixed_rule = True

    def fit(self, train: Examples, valid: Examples, context: Context) -> None:
        """There is nothing to learn."""

    def predict(self, examples: Examples) -> np.ndarray:
        latest = examples.drugs.take(examples.history.last).multi_hot(len(self.schema.drugs), np.float32)
        return latest[:, self.schema.drug_of_label]

    def save(self, folder: Path) -> None:
        """There is nothing to keep."""

    def load(self, folder: Path, context: Context) -> None:
        """There is nothing to read."""
