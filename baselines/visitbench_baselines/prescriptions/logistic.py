"""Logistic regression for each label, on the attributes and two multi-hot vectors of each code stream."""

from pathlib import Path

import numpy as np
from pydantic import Field
from scipy import optimize, sparse
from scipy.special import expit, logit

from visitbench.core.context import Context
from visitbench.core.examples import Examples
from visitbench.core.model import Config, Space, without
from visitbench.core.names import ATTRIBUTES, CODES
from visitbench.core.schema import Schema
from visitbench.training.features import (
    attribute_matrix,
    attribute_scales,
    attribute_width,
    latest_visit,
    multi_hot,
    summed_visits,
)
from visitbench_baselines.cpu_model import CpuModel

_LABELS_AT_ONCE = 64
_INTERCEPT_PENALTY = 0.01
"""Just enough to keep the intercept finite for a label that training never has."""


class LogisticConfig(Config, frozen=True):
    penalty: float = Field(10.0, gt=0)
    """The L2 penalty on a weight: 1/C in scikit-learn's terms."""
    own_penalty: float = Field(0.1, gt=0)
    """The penalty on a drug's weights for itself, which are large: it is repeated, or never new again."""
    iterations: int = Field(200, ge=1)


def features(examples: Examples, scales: np.ndarray) -> sparse.csr_array:
    """For each stream its latest visit and any visit, the drugs first; then the attributes and a constant."""
    blocks = []
    for stream in examples.codes:
        blocks += [latest_visit(examples, stream), summed_visits(examples, stream, examples.history) > 0]
    blocks += [attribute_matrix(examples, scales), np.ones((len(examples), 1))]
    return sparse.hstack([sparse.csr_array(block) for block in blocks], format="csr", dtype=np.float32)


def _solve(inputs: sparse.csr_array, truth: np.ndarray, penalties: np.ndarray, iterations: int) -> np.ndarray:
    """The weights, (features, labels), that minimise the summed log loss plus Σ penalty × weight² / 2.

    L-BFGS works on centred features, scaled by their curvature at the start, and so needs few steps.
    """
    count = len(truth)
    # Sums of ones are exact. SciPy's `mean` adds up rounded shares, and can pass 1 in a large cohort.
    means = np.append(inputs.sum(axis=0)[:-1] / count, 0).astype(np.float32)
    prevalence = (truth.sum(axis=0) + 0.5) / (count + 1)
    scaled = (inputs < 0).sum(axis=0) > 0  # A numeric attribute. Every other feature is 0 or 1.
    variances = np.append(np.where(scaled, 1, means * (1 - means))[:-1], 1)
    scale = (count * np.outer(variances, prevalence * (1 - prevalence)) + penalties) ** -0.5

    def weights_at(point: np.ndarray) -> np.ndarray:
        weights = point.reshape(scale.shape) * scale
        weights[-1] += logit(prevalence) - means @ weights
        return weights

    def objective(point: np.ndarray) -> tuple[float, np.ndarray]:
        weights = weights_at(point)
        logits = inputs @ weights.astype(np.float32)
        odds = np.exp(logits.clip(-60, 60))
        loss = (np.log1p(odds) - truth * logits).sum(dtype=np.float64) + (penalties * weights**2).sum() / 2
        gradient = inputs.T @ (odds / (1 + odds) - truth) + penalties * weights
        return loss, ((gradient - np.outer(means, gradient[-1])) * scale).ravel()

    options = {"maxiter": iterations, "ftol": 1e-6, "maxcor": 5}
    found = optimize.minimize(objective, np.zeros(scale.size), jac=True, method="L-BFGS-B", options=options)
    return weights_at(found.x)


class Logistic(CpuModel):
    config: LogisticConfig
    objectives = ("sets", "labels", "binary")
    reads = (*CODES, ATTRIBUTES)
    cost = 3.0
    space = {"penalty": (1.0, 3.0, 10.0, 30.0, 100.0), "own_penalty": (0.1, 1.0)}

    def fit(self, train: Examples, valid: Examples, context: Context) -> None:
        config, schema, self.scales = self.config, self.schema, attribute_scales(train)
        inputs = features(train, self.scales)
        truth = multi_hot(train.known_targets, len(schema.labels)).tocsc()
        self.weights = np.zeros((inputs.shape[1], truth.shape[1]), np.float32)
        for start in range(0, truth.shape[1], _LABELS_AT_ONCE):
            labels = slice(start, start + _LABELS_AT_ONCE)
            block = truth[:, labels].toarray(order="C")
            penalties = np.full((inputs.shape[1], block.shape[1]), config.penalty)
            if schema.has("drug_labels"):
                own = schema.drug_of_label[labels]
                penalties[[own, own + len(schema.drugs)], np.arange(len(own))] = config.own_penalty
            penalties[-1] = _INTERCEPT_PENALTY
            self.weights[:, labels] = _solve(inputs, block, penalties, config.iterations)

    def predict(self, examples: Examples) -> np.ndarray:
        return expit(features(examples, self.scales) @ self.weights)

    def save(self, folder: Path) -> None:
        np.savez(folder / "weights.npz", weights=self.weights, scales=self.scales)

    def load(self, folder: Path, context: Context) -> None:
        with np.load(folder / "weights.npz") as saved:
            self.weights = saved["weights"]
            self.scales = saved.get("scales", np.zeros((0, 2)))

    @classmethod
    def searched(cls, config: LogisticConfig, schema: Schema) -> Space:
        return without(cls.space, [] if schema.has("drug_labels") else ["own_penalty"])

    @classmethod
    def stored_bytes(cls, config: LogisticConfig, cohort: Examples) -> int:
        schema = cohort.schema
        return 4 * len(schema.labels) * (2 * sum(map(len, schema.streams.values())) + attribute_width(schema))
