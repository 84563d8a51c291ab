"""Word vectors (Mikolov et al., 2013) fitted on the training notes, and the token encoders made of them."""

from __future__ import annotations

import json
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from pathlib import Path

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn

from visitbench.core.context import Context
from visitbench.core.errors import InputError
from visitbench.core.fingerprints import digest_of_buffers
from visitbench.core.model import Config
from visitbench.core.notes import Corpus, Notes
from visitbench.core.ragged import Ragged
from visitbench.text.tokens import TokenEncoder, shared_name, shared_tokens

_WORD = re.compile(r"[^\W_]+")
_SAMPLED_NOTES = 200


class Word2vecConfig(Config, frozen=True):
    max_tokens: int = Field(300, ge=3)
    """How many of each note's words are read. Words without a vector do not count."""
    vector_size: int = Field(100, ge=1)
    vector_passes: int = Field(30, ge=1)
    """Word2vec's passes over the training notes."""
    min_count: int = Field(3, ge=1)
    """Rarer words get no vector."""


@dataclass(frozen=True)
class _Sentences:
    """Notes as lists of words. Word2vec reads them once for each pass, so they are never all in memory."""

    notes: Notes

    def __iter__(self) -> Iterator[list[str]]:
        return map(_words, self.notes)


def _words(text: str) -> list[str]:
    return _WORD.findall(text.lower())


def vocabulary_size(notes: Notes, min_count: int = 1) -> int:
    """Estimated from a sample, by Heaps' law: it grows with the square root of the amount of text."""
    stride = len(notes) // _SAMPLED_NOTES + 1
    sample = notes.take(np.arange(0, len(notes), stride))
    counts = Counter(chain.from_iterable(_Sentences(sample)))
    return round(sum(count >= min_count for count in counts.values()) * stride**0.5)


def vector_bytes(config: Word2vecConfig, notes: Notes) -> int:
    return 4 * config.vector_size * vocabulary_size(notes, config.min_count)


@dataclass(frozen=True, eq=False)
class WordVectors:
    words: list[str]
    """The first is the empty word, whose vector is zero. It stands for a note with no known word."""
    vectors: np.ndarray

    @classmethod
    def fit(cls, config: Word2vecConfig, train: Notes, context: Context) -> WordVectors:
        """Fitted once for all the models of a split."""
        settings = (config.vector_size, config.vector_passes, config.min_count, context.seed)
        notes = (train.corpus.digest, digest_of_buffers([train.rows.astype(np.int64).data]))
        name = shared_name("word2vec", WordVectors, ["gensim"], *notes, *settings)
        return cls.load(context.shared(name, lambda folder: cls._train(train, *settings).save(folder)))

    @classmethod
    def _train(cls, notes: Notes, size: int, passes: int, min_count: int, seed: int) -> WordVectors:
        from gensim.models import Word2Vec

        # With one worker, the vectors depend only on the notes and the seed.
        model = Word2Vec(vector_size=size, min_count=min_count, seed=seed % 2**32, workers=1)
        model.build_vocab(_Sentences(notes))
        if not len(model.wv):
            raise InputError(
                f"No word is in the training notes {min_count} times, so none can have a vector."
            )
        model.train(_Sentences(notes), total_examples=len(notes), epochs=passes)
        return cls(["", *model.wv.index_to_key], np.vstack([np.zeros(size, np.float32), model.wv.vectors]))

    @cached_property
    def _numbers(self) -> dict[str, int]:
        return {word: number for number, word in enumerate(self.words)}

    def tokens(self, corpus: Corpus, max_tokens: int, context: Context) -> Ragged:
        def numbered(text: str) -> list[int]:
            return [*filter(None, map(self._numbers.get, _words(text)))][:max_tokens] or [0]

        name = shared_name("words", WordVectors, [], corpus.digest, " ".join(self.words), max_tokens)
        return shared_tokens(context, name, corpus, lambda texts: map(numbered, texts))

    def save(self, folder: Path) -> None:
        (folder / "words.json").write_text(json.dumps(self.words), encoding="utf-8")
        np.save(folder / "vectors.npy", self.vectors)

    @classmethod
    def load(cls, folder: Path) -> WordVectors:
        return cls(json.loads((folder / "words.json").read_bytes()), np.load(folder / "vectors.npy"))


class _WordEncoder(TokenEncoder):
    word2vec: WordVectors

    def __init__(self, config: Word2vecConfig) -> None:
        super().__init__()
        self.config, self.width = config, config.vector_size

    def table(self, corpus: Corpus, context: Context) -> Ragged:
        return self.word2vec.tokens(corpus, self.config.max_tokens, context)

    def save(self, folder: Path) -> None:
        self.word2vec.save(folder)


class WordEmbedding(_WordEncoder):
    """An embedding that starts as the word vectors and trains with the network, as in CAML."""

    def prepare(self, train: Notes, context: Context) -> None:
        self._embed(WordVectors.fit(self.config, train, context))

    def load(self, folder: Path) -> None:
        self._embed(WordVectors.load(folder))

    def _embed(self, word2vec: WordVectors) -> None:
        # Vectors from little text point almost the same way. Centred, and scaled like BERT's states, they
        # tell words apart from the first step.
        centred = torch.from_numpy(word2vec.vectors - word2vec.vectors[1:].mean(axis=0))
        start = nn.functional.normalize(centred) * self.width**0.5
        self.word2vec = word2vec
        self.embedding = nn.Embedding.from_pretrained(start, freeze=False)

    def forward(self, values: Tensor, mask: Tensor) -> Tensor:
        return self.embedding(values)


class MeanVectors(_WordEncoder):
    """A note as one fixed state: the mean of its word vectors, standardised on the training notes."""

    def prepare(self, train: Notes, context: Context) -> None:
        self.word2vec = WordVectors.fit(self.config, train, context)
        means = self._means(train, context)
        spread = means.std(axis=0)
        self.centre, self.spread = means.mean(axis=0), np.where(spread > 1e-6, spread, 1)

    def features(self, notes: Notes, context: Context) -> np.ndarray:
        """(notes, width)"""
        return ((self._means(notes, context) - self.centre) / self.spread).astype(np.float32)

    def table(self, corpus: Corpus, context: Context) -> Ragged:
        count = len(corpus.texts)
        return Ragged(np.arange(count + 1), self.features(Notes(corpus, np.arange(count)), context))

    def _means(self, notes: Notes, context: Context) -> np.ndarray:
        tokens = super().table(notes.corpus, context).take(notes.rows)
        ids = torch.from_numpy(tokens.values)
        vectors = torch.from_numpy(self.word2vec.vectors)
        starts = torch.from_numpy(tokens.offsets[:-1])
        return nn.functional.embedding_bag(ids, vectors, starts, mode="mean").double().numpy()

    def save(self, folder: Path) -> None:
        super().save(folder)
        np.save(folder / "standard.npy", [self.centre, self.spread])

    def load(self, folder: Path) -> None:
        self.word2vec = WordVectors.load(folder)
        self.centre, self.spread = np.load(folder / "standard.npy")
