"""Controls: what the labels' base rates give, and what counting words gives."""

import importlib
import json
import re
from collections.abc import Iterable
from itertools import islice
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from pydantic import Field
from scipy import sparse

from visitbench.core.context import Context
from visitbench.core.errors import InputError
from visitbench.core.examples import Examples
from visitbench.core.model import Config, Space
from visitbench.core.notes import Notes
from visitbench.training.features import multi_hot
from visitbench_baselines.cpu_model import CpuModel
from visitbench_baselines.notes.linear import OneVsRest
from visitbench_baselines.notes.word2vec import vocabulary_size

_TOKEN = re.compile(r"\w+|[^\w\s]")


class Prevalence(CpuModel):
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
    max_tokens: int | None = Field(None, ge=1)
    """Read only this many of each note's words and punctuation marks. By default the whole note is read."""


class Tfidf(CpuModel):
    """Logistic regression on the TF-IDF vector of the visit's note."""

    task = "notes"
    objectives = ("labels", "binary")
    config: TfidfConfig
    cost = 2.0
    space: ClassVar[Space] = {"c": (0.1, 1.0, 10.0, 100.0)}

    @classmethod
    def warm_up(cls, config: Config) -> None:
        importlib.import_module("sklearn.linear_model")

    def texts(self, notes: Notes) -> Iterable[str]:
        if self.config.max_tokens is None:
            return notes
        return (
            " ".join(token[0] for token in islice(_TOKEN.finditer(text), self.config.max_tokens))
            for text in notes
        )

    def fit(self, train: Examples, valid: Examples, context: Context) -> None:
        from sklearn.linear_model import LogisticRegression

        self.vectorizer = _vectorizer()
        try:
            own = self.vectorizer.fit_transform(self.texts(train.notes.take(train.history.last)))
        except ValueError as error:
            raise InputError("The training notes hold no words.") from error
        classifier = LogisticRegression(C=self.config.c, max_iter=1000)
        self.rule = OneVsRest.fit(classifier, self.with_history(own, train), train.truth())

    def with_history(self, own: Any, examples: Examples) -> Any:
        return own

    def predict(self, examples: Examples) -> np.ndarray:
        own = self.vectorizer.transform(self.texts(examples.notes.take(examples.history.last)))
        return self.rule.probabilities(self.with_history(own, examples))

    def save(self, folder: Path) -> None:
        idf = dict(zip(self.vectorizer.get_feature_names_out(), self.vectorizer.idf_.tolist(), strict=True))
        (folder / "idf.json").write_text(json.dumps(idf), encoding="utf-8")
        self.rule.save(folder)

    def load(self, folder: Path, context: Context) -> None:
        idf = json.loads((folder / "idf.json").read_bytes())
        self.vectorizer, self.rule = _vectorizer(list(idf)), OneVsRest.load(folder)
        self.vectorizer.idf_ = np.array([*idf.values()])

    @classmethod
    def stored_bytes(cls, config: TfidfConfig, cohort: Examples) -> int:
        """Each word has a weight for each label, and a line of `idf.json`."""
        return vocabulary_size(cohort.notes) * (8 * len(cohort.schema.labels) + 32)


class TfidfHistory(Tfidf):
    """The same, beside a second vector of the words that any of the patient's earlier notes had."""

    def with_history(self, own: Any, examples: Examples) -> Any:
        from sklearn.preprocessing import normalize

        words = self.vectorizer.transform(self.texts(examples.notes))
        history = examples.history
        earlier = multi_hot(history.where(history.remaining > 0), len(examples.notes)) @ words
        # Presence, since a sum would drown the one note that named a lasting condition.
        earlier.data = self.vectorizer.idf_[earlier.indices]
        return sparse.hstack([own, normalize(earlier.sorted_indices())], format="csr")


def _vectorizer(vocabulary: list[str] | None = None) -> Any:
    from sklearn.feature_extraction.text import TfidfVectorizer

    return TfidfVectorizer(sublinear_tf=True, vocabulary=vocabulary)
