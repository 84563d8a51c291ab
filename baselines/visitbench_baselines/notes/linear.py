"""One linear classifier for each label, kept as arrays."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np


@dataclass(frozen=True, eq=False)
class OneVsRest:
    weights: np.ndarray
    """(features, labels)"""
    biases: np.ndarray

    @classmethod
    def fit(cls, classifier: Any, features: Any, truth: np.ndarray) -> OneVsRest:
        """Fit a linear scikit-learn classifier to each label. One with a single class gets its log-odds."""
        weights = np.zeros((features.shape[1], truth.shape[1]))
        biases = np.log((truth.sum(axis=0) + 0.5) / ((~truth).sum(axis=0) + 0.5))
        for label in np.flatnonzero(truth.any(axis=0) & ~truth.all(axis=0)):
            classifier.fit(features, truth[:, label])
            weights[:, label] = classifier.coef_[0]
            biases[label] = classifier.intercept_[0]
        return cls(weights, biases)

    def probabilities(self, features: Any) -> np.ndarray:
        """The logistic function of each score, so that 0.5 is the classifier's own boundary."""
        return np.exp(-np.logaddexp(0, -(features @ self.weights + self.biases)))

    def save(self, folder: Path) -> None:
        np.savez(folder / "linear.npz", weights=self.weights, biases=self.biases)

    @classmethod
    def load(cls, folder: Path) -> OneVsRest:
        with np.load(folder / "linear.npz") as arrays:
            return cls(**arrays)
