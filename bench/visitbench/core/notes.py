"""The texts of a cohort's visits."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from visitbench.core.fingerprints import digest_of_buffers


@dataclass(frozen=True, eq=False)
class Corpus:
    """All of a cohort's notes, test patients' included: for work that learns nothing, such as tokenising."""

    texts: pa.LargeStringArray
    stored_digest: str = ""

    @cached_property
    def digest(self) -> str:
        return self.stored_digest or digest_of_buffers(text.as_buffer() for text in self.texts)


@dataclass(frozen=True, eq=False)
class Notes:
    """One note for each visit of a set of examples. Iterate over it to learn from them."""

    corpus: Corpus
    rows: np.ndarray
    """Each visit's row in the corpus."""

    @classmethod
    def of(cls, texts: Sequence[str] | pa.Array) -> Notes:
        return cls(Corpus(pa.array(texts, pa.large_string())), np.arange(len(texts)))

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, visit: int) -> str:
        return self.corpus.texts[int(self.rows[visit])].as_py()

    def __iter__(self) -> Iterator[str]:
        return (self[visit] for visit in range(len(self)))

    @property
    def lengths(self) -> np.ndarray:
        """Each note's size in bytes."""
        texts = self.corpus.texts
        offsets = np.frombuffer(texts.buffers()[1], np.int64)[texts.offset :]
        return offsets[self.rows + 1] - offsets[self.rows]

    def take(self, visits: np.ndarray) -> Notes:
        return Notes(self.corpus, self.rows[visits])
