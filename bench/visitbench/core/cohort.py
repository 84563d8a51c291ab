"""A cohort: examples with the IDs behind them, stored once and memory-mapped by every worker."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa
from pydantic import BaseModel

from visitbench.core.examples import Examples
from visitbench.core.files import new_folder
from visitbench.core.fingerprints import digest_of, digest_of_buffers
from visitbench.core.names import NOTES
from visitbench.core.notes import Corpus, Notes
from visitbench.core.ragged import Ragged
from visitbench.core.schema import Schema

TIME = "visit time"
"""The fact that holds the start of each example's own visit. No attribute's name has a space."""
OUTSIDE = "from test data"
"""The fact that is 1 for the examples of `--test-data`."""


class CohortHeader(BaseModel, frozen=True):
    """What a cohort's folder holds beside its columns."""

    described: Schema
    corpus: str
    """The digest of its notes."""
    facts: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class Cohort:
    examples: Examples
    patient_ids: pa.Array
    """The ID behind each number in `examples.patients`."""
    visit_ids: pa.Array
    """The ID of each example's own visit: the one that it predicts or labels."""
    facts: dict[str, pa.Array] = field(default_factory=dict)
    """The time and every attribute of each example's own visit, for splits and groups. No model sees them."""

    @property
    def schema(self) -> Schema:
        return self.examples.schema

    @cached_property
    def first_examples(self) -> np.ndarray:
        """Each patient's."""
        return np.unique(self.examples.patients, return_index=True)[1]

    def attribute(self, name: str) -> np.ndarray:
        """Each example's value: numbers with NaN, or text with None."""
        return self.facts[name].to_numpy(zero_copy_only=False)

    def _identities(self) -> dict[str, pa.Array]:
        columns = {"patient_ids": self.patient_ids, "visit_ids": self.visit_ids}
        columns |= {f"fact-{number}": values for number, values in enumerate(self.facts.values())}
        return {
            name: values if pa.types.is_floating(values.type) else values.cast(pa.large_string())
            for name, values in columns.items()
        }

    @cached_property
    def digest(self) -> str:
        """Of its content, whatever files it came from."""
        return digest_of([self.examples.digest, list(self.facts), *map(_digest, self._identities().values())])

    def save(self, folder: Path) -> None:
        notes = self.examples.notes
        if not np.array_equal(notes.rows, np.arange(len(notes.corpus.texts))):
            notes = Notes.of(notes.corpus.texts.take(notes.rows))
        header = CohortHeader(described=self.schema, corpus=notes.corpus.digest, facts=tuple(self.facts))
        with new_folder(folder) as draft:
            (draft / "cohort.json").write_text(header.model_dump_json(), encoding="utf-8")
            for name, values in {
                **self._identities(),
                **self.examples.arrays(),
                NOTES: notes.corpus.texts,
            }.items():
                write_column(draft / f"{name}.arrow", values)

    @classmethod
    def load(cls, folder: Path) -> Cohort:
        def column(name: str) -> pa.Array:
            return read_column(folder / f"{name}.arrow")

        def ragged(name: str) -> Ragged:
            return Ragged(column(f"{name}.offsets").to_numpy(), column(f"{name}.values").to_numpy())

        header = CohortHeader.model_validate_json((folder / "cohort.json").read_bytes())
        schema, texts = header.described, column(NOTES)
        examples = Examples(
            schema=schema,
            patients=column("patients").to_numpy(),
            history=ragged("history"),
            times=column("times").to_numpy(),
            seen=ragged("seen"),
            targets=ragged("targets"),
            codes={name: ragged(name) for name in schema.streams if name != NOTES},
            notes=Notes(Corpus(texts, header.corpus), np.arange(len(texts))),
            attributes={
                name: column(f"attribute-{at}").to_numpy() for at, name in enumerate(schema.attributes)
            },
        )
        facts = {name: column(f"fact-{at}") for at, name in enumerate(header.facts)}
        return cls(examples, column("patient_ids"), column("visit_ids"), facts)


def _digest(values: pa.Array) -> str:
    if pa.types.is_floating(values.type):
        return digest_of_buffers([values.to_numpy(zero_copy_only=False).data])
    return digest_of(values.to_pylist())


def write_column(path: Path, values: pa.Array | np.ndarray) -> None:
    batch = pa.record_batch([values], names=["values"])
    with pa.ipc.new_file(path, batch.schema) as writer:
        writer.write_batch(batch)


def read_column(path: Path) -> pa.Array:
    return pa.ipc.open_file(pa.memory_map(str(path))).get_batch(0).column(0)
