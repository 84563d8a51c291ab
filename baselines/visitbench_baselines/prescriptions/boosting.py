"""One gradient-boosted model (XGBoost) over all (example, label) pairs.

A pair's features describe the patient, the label, the label's past with this patient, and how strongly the
patient's codes go with the label among the training patients.
"""

import importlib
from collections.abc import Iterator
from typing import Any

import numpy as np
from pydantic import Field
from scipy import sparse

from visitbench.core.context import Context
from visitbench.core.examples import Examples
from visitbench.core.model import Config
from visitbench.core.names import ATTRIBUTES, CODES
from visitbench.core.ragged import row_blocks
from visitbench.training.features import label_past, latest_visit, multi_hot, summed_visits
from visitbench_baselines.cpu_model import CpuModel

_FOLDS = 5
_PRIOR_EXAMPLES = 30
_REGRESSED_CODES, _RIDGE = 1000, 300.0
_TREES_BYTES = 300_000
_PAIRS = 400_000
"""About how many false pairs are drawn to train on. They are weighted to stand for the rest."""
_FEATURES = 32
"""About how many a pair has."""


class BoostingConfig(Config, frozen=True):
    trees: int = Field(1000, ge=1)
    """A cap. Training stops when the validation loss has not fallen for 20 trees."""
    depth: int = Field(5, ge=1)
    shrinkage: float = Field(0.1, gt=0, le=1)
    leaf_weight: float = Field(10.0, ge=0)
    """XGBoost's `min_child_weight`."""


class Associations:
    """How much likelier each label is with each code: code by code, and in one ridge regression."""

    def __init__(self, views: list[sparse.csr_array], truth: sparse.csr_array) -> None:
        self.rates = ((truth.sum(axis=0) + 0.5) / (truth.shape[0] + 1)).astype(np.float32)
        self.lifts = []
        for view in views:
            together = (view.T @ truth).toarray() + _PRIOR_EXAMPLES * self.rates
            shown = view.sum(axis=0)[:, None] + _PRIOR_EXAMPLES
            self.lifts.append(np.log(together / shown / self.rates, dtype=np.float32))
        codes = sparse.hstack(views, format="csr")
        self.common = np.argsort(-codes.sum(axis=0), kind="stable")[:_REGRESSED_CODES]
        codes = codes[:, self.common]
        self.means = codes.sum(axis=0) / max(1, truth.shape[0])
        spread = (codes.T @ codes).toarray() - truth.shape[0] * np.outer(self.means, self.means)
        together = (codes.T @ truth).toarray() - np.outer(self.means, truth.sum(axis=0))
        self.slopes = np.linalg.solve(spread + _RIDGE * np.eye(len(spread), dtype=np.float32), together)

    def of(self, views: list[sparse.csr_array]) -> Iterator[np.ndarray]:
        """Each broadcasts to (examples, labels)."""
        regressed = (
            sparse.hstack(views, format="csr")[:, self.common] @ self.slopes - self.means @ self.slopes
        )
        expected = np.maximum(self.rates + regressed, 0.1 * self.rates)
        yield from (self.rates, regressed / self.rates, expected, expected.sum(axis=1, keepdims=True))
        for view, lifts in zip(views, self.lifts, strict=True):
            sizes = view.sum(axis=1)[:, None]
            yield from (sizes, view @ lifts / np.maximum(sizes, 1), view @ np.maximum(lifts, 0) ** 2)


class Boosting(CpuModel):
    config: BoostingConfig
    objectives = ("sets", "labels", "binary")
    reads = (*CODES, ATTRIBUTES)
    cost = 10.0
    space = {"depth": (3, 5, 7), "shrinkage": (0.05, 0.1, 0.2), "leaf_weight": (1.0, 10.0, 100.0)}

    def views(self, examples: Examples) -> list[sparse.csr_array]:
        """Multi-hot: each stream's latest visit and any visit, and the attributes, with numbers in bands."""
        found = []
        for stream in examples.codes:
            found += [latest_visit(examples, stream), summed_visits(examples, stream, examples.history) > 0]
        if examples.attributes:
            bands = []
            for name, values in examples.attributes.items():
                band = np.where(np.isnan(values), -1, self.edges[name].searchsorted(values, "right"))
                bands.append(band[:, None] == np.arange(-1, len(self.edges[name]) + 1))
            found.append(np.hstack(bands))
        return [sparse.csr_array(view, dtype=np.float32).sorted_indices() for view in found]

    def pairs(self, examples: Examples, associations: Associations, kept: np.ndarray) -> np.ndarray:
        """(pairs, features), for those that a mask over (examples, labels) keeps."""
        columns = [*associations.of(self.views(examples)), *(past.toarray() for past in label_past(examples))]
        columns += [values[:, None] for values in (examples.history.lengths, *examples.attributes.values())]
        return np.stack(
            [np.broadcast_to(column, kept.shape)[kept] for column in columns], axis=1, dtype=np.float32
        )

    def blocks(self, examples: Examples) -> Iterator[Examples]:
        for rows in row_blocks(len(examples), len(self.schema.labels) * _FEATURES // 4):
            yield examples.take(np.arange(rows.start, rows.stop))

    def sample(
        self, examples: Examples, associations: Associations, share: float, rng: np.random.Generator
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """The features and truth of all true pairs, of drugs already had, and of a share of the others."""
        for block in self.blocks(examples):
            truth, seen = block.truth(), block.seen.multi_hot(len(self.schema.labels))
            drawn = ~truth & ~seen & (rng.random(truth.shape) < share)
            kept = truth | drawn | (seen & self.schema.repeats)
            yield (
                self.pairs(block, associations, kept),
                np.column_stack([truth[kept], np.where(drawn[kept], 1 / share, 1)]),
            )

    def associate(self, examples: Examples) -> Associations:
        return Associations(self.views(examples), multi_hot(examples.known_targets, len(self.schema.labels)))

    def fit(self, train: Examples, valid: Examples, context: Context) -> None:
        import xgboost

        config, rng = self.config, np.random.default_rng(context.seed)
        self.edges = {
            name: _edges(values, self.schema.attributes[name]) for name, values in train.attributes.items()
        }
        self.associations = self.associate(train)
        share = min(1.0, _PAIRS / (len(train) * len(self.schema.labels)))
        # A training pair's associations come from other patients, as a test pair's do.
        folds = np.unique(train.patients, return_inverse=True)[1] % _FOLDS
        parts: list[tuple[np.ndarray, np.ndarray]] = []
        for fold in np.unique(folds):
            others = self.associate(train.take(np.flatnonzero(folds != fold)))
            parts += self.sample(train.take(np.flatnonzero(folds == fold)), others, share, rng)

        def matrix(parts: Any) -> Any:
            features, rest = map(np.concatenate, zip(*parts, strict=True))
            return xgboost.DMatrix(features, rest[:, 0], weight=rest[:, 1], nthread=1)

        settings = {
            "objective": "binary:logistic",
            "base_score": float(self.associations.rates.mean()),
            "nthread": 1,
        }
        settings |= {
            "max_depth": config.depth,
            "eta": config.shrinkage,
            "min_child_weight": config.leaf_weight,
        }
        settings |= {"max_bin": 64, "colsample_bynode": 0.5, "max_delta_step": 4, "seed": context.seed}
        watched = [(matrix(self.sample(valid, self.associations, min(1.0, 3 * share), rng)), "valid")]
        booster = xgboost.train(
            settings, matrix(parts), config.trees, evals=watched, early_stopping_rounds=20, verbose_eval=False
        )
        self.booster = booster[: booster.best_iteration + 1]
        context.capped = booster.num_boosted_rounds() == config.trees

    def predict(self, examples: Examples) -> np.ndarray:
        parts = []
        for block in self.blocks(examples):
            scores = np.zeros((len(block), len(self.schema.labels)), np.float32)
            possible = ~block.seen.multi_hot(scores.shape[1]) | self.schema.repeats
            scores[possible] = self.booster.inplace_predict(self.pairs(block, self.associations, possible))
            parts.append(scores)
        return np.concatenate(parts)

    @classmethod
    def warm_up(cls, config: Any) -> None:
        importlib.import_module("xgboost")

    @classmethod
    def stored_bytes(cls, config: Any, cohort: Examples) -> int:
        views = 2 * sum(map(len, cohort.schema.streams.values()))
        return _TREES_BYTES + 4 * len(cohort.schema.labels) * (views + min(views, _REGRESSED_CODES))


def _edges(values: np.ndarray, categories: tuple[str, ...] | None) -> np.ndarray:
    """Where each band but the first begins: at a category, or at an eighth of the training values."""
    known = values[~np.isnan(values)]
    if categories is not None or not len(known):
        return np.arange(1, len(categories or ()))
    return np.unique(np.quantile(known, np.arange(1, 9) / 8, method="higher"))
