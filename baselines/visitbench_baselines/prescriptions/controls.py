"""Rules that a learned model must beat before its score means anything."""

from pathlib import Path
from typing import ClassVar

import numpy as np

from visitbench.core.context import Context
from visitbench.core.examples import Examples
from visitbench.core.names import DRUGS
from visitbench.training.features import latest_visit, summed_visits
from visitbench_baselines.cpu_model import CpuModel


class ArrayModel(CpuModel):
    """A model whose learning is one array."""

    weights: np.ndarray

    def save(self, folder: Path) -> None:
        np.savez(folder / "weights.npz", weights=self.weights)

    def load(self, folder: Path, context: Context) -> None:
        with np.load(folder / "weights.npz") as saved:
            self.weights = saved["weights"]


class Popularity(ArrayModel):
    """How often each label is a training target. Where targets are new, those that were seen score 0."""

    objectives = ("sets",)
    reads: ClassVar[tuple[str, ...] | None] = ()
    fixed_rule = True

    def fit(self, train: Examples, valid: Examples, context: Context) -> None:
        self.weights = (train.label_counts() / len(train)).astype(np.float32)

    def predict(self, examples: Examples) -> np.ndarray:
        scores = np.tile(self.weights, (len(examples), 1))
        return scores if self.schema.repeats else scores * ~examples.seen.multi_hot(len(self.weights))


class CopyLast(CpuModel):
    """The drugs of the latest earlier visit."""

    needs = ("drug_labels", "repeats")
    fixed_rule = True

    def fit(self, train: Examples, valid: Examples, context: Context) -> None:
        """There is nothing to learn."""

    def predict(self, examples: Examples) -> np.ndarray:
        return latest_visit(examples, DRUGS)[:, self.schema.drug_of_label].toarray()

    def save(self, folder: Path) -> None:
        """There is nothing to keep."""

    def load(self, folder: Path, context: Context) -> None:
        """There is nothing to read."""


class Personal(Popularity):
    """How often the input visits had each drug. Popularity settles ties, and counts as one more visit."""

    reads = (DRUGS,)
    needs = ("drug_labels", "repeats")

    def predict(self, examples: Examples) -> np.ndarray:
        visits = examples.visits_with(DRUGS)
        counts = summed_visits(examples, DRUGS, visits)[:, self.schema.drug_of_label].toarray()
        return (counts + self.weights) / (visits.lengths[:, None] + 1)
