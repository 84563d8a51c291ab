"""Controls: what the labels' base rates give, and what counting words gives."""

import importlib
import json
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import Field

from visitbench.core.context import Context
from visitbench.core.errors import InputError
from visitbench.core.examples import Examples
from visitbench.core.model import Config, Model
from visitbench_baselines.notes.linear import OneVsRest


class Prevalence(Model):
    """Each label's share of the training visits, whatever the inputs say."""

    objectives = ("labels", "binary")
    reads = ()
    fixed_rule = True

    def fit(self, train: Examples, valid: Examples, context: Context) -> None:
        self.shares = train.label_counts() / len(train)

    def predict(self, examples: Examples) -> np.ndarray:
        return np.tile(self.shares, (len(examples), 1))

    def save(self, folder: Path) -> None:
        np.save(folder / "shares.npy", self.shares)

    def load(self, folder: Path, context: Context) -> None:
        self.shares = np.load(folder / "shares.npy")


class TfidfConfig(Config, frozen=True):
    c: float = Field(10.0, gt=0)
    """The inverse of the L2 penalty's strength."""


class Tfidf(Model):
    """Logistic regression on the TF-IDF vector of the visit's whole note."""

    task = "notes"
    objectives = ("labels", "binary")
    config: TfidfConfig
    space = {"c": (0.1, 1.0, 10.0, 100.0)}

    @classmethod
    def warm_up(cls, config: Config) -> None:
        importlib.import_module("sklearn.linear_model")

    def fit(self, train: Examples, valid: Examples, context: Context) -> None:
        from sklearn.linear_model import LogisticRegression

        self.vectorizer = _vectorizer()
        try:
            features = self.vectorizer.fit_transform(train.notes.take(train.history.last))
        except ValueError as error:
            raise InputError("The training notes hold no words.") from error
        classifier = LogisticRegression(C=self.config.c, max_iter=1000)
        self.rule = OneVsRest.fit(classifier, features, train.truth())

    def predict(self, examples: Examples) -> np.ndarray:
        return self.rule.probabilities(self.vectorizer.transform(examples.notes.take(examples.history.last)))

    def save(self, folder: Path) -> None:
        idf = dict(zip(self.vectorizer.get_feature_names_out(), self.vectorizer.idf_.tolist(), strict=True))
        (folder / "idf.json").write_text(json.dumps(idf), encoding="utf-8")
        self.rule.save(folder)

    def load(self, folder: Path, context: Context) -> None:
        idf = json.loads((folder / "idf.json").read_bytes())
        self.vectorizer, self.rule = _vectorizer(list(idf)), OneVsRest.load(folder)
        self.vectorizer.idf_ = np.array([*idf.values()])


def _vectorizer(vocabulary: list[str] | None = None) -> Any:
    from sklearn.feature_extraction.text import TfidfVectorizer

    return TfidfVectorizer(sublinear_tf=True, vocabulary=vocabulary)
