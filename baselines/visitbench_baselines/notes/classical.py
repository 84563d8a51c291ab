"""SVM and XGBoost, one-vs-rest on the mean word vector of the visit's own note."""

import importlib
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import Field

from visitbench.core.context import Context
from visitbench.core.examples import Examples
from visitbench.core.model import Config
from visitbench.core.schema import Schema
from visitbench_baselines.cpu_model import CpuModel
from visitbench_baselines.notes.linear import OneVsRest
from visitbench_baselines.notes.word2vec import MeanVectors, Word2vecConfig, vector_bytes

_TREE_BYTES = 2_500


class _OnMeanVectors(CpuModel):
    task = "notes"
    objectives = ("labels", "binary")
    cost = 10.0

    def __init__(self, config: Word2vecConfig, schema: Schema) -> None:
        super().__init__(config, schema)
        self.vectors = MeanVectors(config)

    def features(self, examples: Examples) -> np.ndarray:
        return self.vectors.features(examples.notes.take(examples.history.last), self.context)

    def fit(self, train: Examples, valid: Examples, context: Context) -> None:
        self.context = context
        self.vectors.prepare(train.notes, context)

    def save(self, folder: Path) -> None:
        self.vectors.save(folder)

    def load(self, folder: Path, context: Context) -> None:
        self.context = context
        self.vectors.load(folder)

    @classmethod
    def stored_bytes(cls, config: Any, cohort: Examples) -> int:
        return vector_bytes(config, cohort.notes)


class SvmConfig(Word2vecConfig, frozen=True):
    c: float = Field(0.1, gt=0)
    """The inverse of the L2 penalty's strength."""


class Svm(_OnMeanVectors):
    """A linear SVM. Its scores rank visits and cross 0.5 at its boundary, but are not calibrated."""

    config: SvmConfig
    space = {"c": (0.001, 0.01, 0.1, 1.0), "vector_passes": (10, 30, 60)}

    @classmethod
    def warm_up(cls, config: Config) -> None:
        importlib.import_module("sklearn.svm")

    def fit(self, train: Examples, valid: Examples, context: Context) -> None:
        from sklearn.svm import LinearSVC

        super().fit(train, valid, context)
        self.rule = OneVsRest.fit(LinearSVC(C=self.config.c, dual=False), self.features(train), train.truth())

    def predict(self, examples: Examples) -> np.ndarray:
        return self.rule.probabilities(self.features(examples))

    def save(self, folder: Path) -> None:
        super().save(folder)
        self.rule.save(folder)

    def load(self, folder: Path, context: Context) -> None:
        super().load(folder, context)
        self.rule = OneVsRest.load(folder)


class XgboostConfig(Word2vecConfig, frozen=True):
    trees: int = Field(100, ge=1)
    """For each label."""
    depth: int = Field(6, ge=1)
    shrinkage: float = Field(0.3, gt=0, le=1)


class Xgboost(_OnMeanVectors):
    """Gradient-boosted trees (Chen and Guestrin, KDD 2016), with the library's defaults."""

    config: XgboostConfig
    space = {
        "depth": (2, 4, 6),
        "shrinkage": (0.03, 0.1, 0.3),
        "trees": (100, 300),
        "vector_passes": (10, 30, 60),
    }

    @classmethod
    def warm_up(cls, config: Config) -> None:
        importlib.import_module("xgboost")

    def fit(self, train: Examples, valid: Examples, context: Context) -> None:
        import xgboost

        super().fit(train, valid, context)
        # The library would start from each label's share, which it refuses for a label with one class.
        settings = {"objective": "binary:logistic", "base_score": 0.5}
        settings |= {"max_depth": self.config.depth, "eta": self.config.shrinkage}
        data = xgboost.DMatrix(self.features(train), train.truth())
        self.booster = xgboost.train(settings, data, self.config.trees)

    def predict(self, examples: Examples) -> np.ndarray:
        return self.booster.inplace_predict(self.features(examples)).reshape(len(examples), -1)

    def save(self, folder: Path) -> None:
        super().save(folder)
        self.booster.save_model(folder / "trees.json")

    def load(self, folder: Path, context: Context) -> None:
        import xgboost

        super().load(folder, context)
        self.booster = xgboost.Booster(model_file=folder / "trees.json")

    @classmethod
    def stored_bytes(cls, config: XgboostConfig, cohort: Examples) -> int:
        return super().stored_bytes(config, cohort) + _TREE_BYTES * config.trees * len(cohort.schema.labels)
