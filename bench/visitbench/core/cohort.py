"""A cohort: examples with the IDs behind them, stored once and memory-mapped by every worker."""

from __future__ import annotations

import json
from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256
from pathlib import Path

import numpy as np
import pyarrow as pa

from visitbench.core.examples import Corpus, Examples, Notes
from visitbench.core.files import new_folder
from visitbench.core.ragged import Ragged
from visitbench.core.schema import Schema
from visitbench.core.summary import Step

_RAGGED = ("history", "drugs", "seen", "targets")


@dataclass(frozen=True, eq=False)
class Cohort:
    examples: Examples
    patient_ids: pa.Array
    """The ID behind each number in `examples.patients`."""
    visit_ids: pa.Array
    """The ID of the visit that each example predicts or labels."""

    @property
    def schema(self) -> Schema:
        return self.examples.schema

    def _columns(self) -> dict[str, pa.Array]:
        examples = self.examples
        columns = {
            "patient_ids": self.patient_ids.cast(pa.large_string()),
            "visit_ids": self.visit_ids.cast(pa.large_string()),
            "notes": examples.notes.corpus.texts.take(examples.notes.rows),
            "patients": pa.array(examples.patients, pa.int32()),
        }
        for name in _RAGGED:
            ragged = getattr(examples, name)
            columns[f"{name}.offsets"] = pa.array(ragged.offsets, pa.int64())
            columns[f"{name}.values"] = pa.array(ragged.values, pa.int32())
        return columns

    @cached_property
    def digest(self) -> str:
        """A hash of everything that a trial can read, whatever files it came from."""
        digest = sha256(json.dumps(self.schema.model_dump(exclude_defaults=True), sort_keys=True).encode())
        for name, column in self._columns().items():
            text = pa.types.is_large_string(column.type)
            digest.update(f"{name}:{len(column)}".encode())
            digest.update(Corpus(column).digest.encode() if text else column.to_numpy())
        return digest.hexdigest()[:32]

    def save(self, folder: Path) -> None:
        with new_folder(folder) as draft:
            (draft / "schema.json").write_text(self.schema.model_dump_json(), encoding="utf-8")
            for name, column in self._columns().items():
                batch = pa.record_batch([column], names=[name])
                with pa.ipc.new_file(draft / f"{name}.arrow", batch.schema) as writer:
                    writer.write_batch(batch)

    @classmethod
    def load(cls, folder: Path) -> Cohort:
        def column(name: str) -> pa.Array:
            return pa.ipc.open_file(pa.memory_map(str(folder / f"{name}.arrow"))).get_batch(0).column(0)

        texts = column("notes")
        examples = Examples(
            schema=Schema.model_validate_json((folder / "schema.json").read_bytes()),
            patients=column("patients").to_numpy(),
            notes=Notes(Corpus(texts), np.arange(len(texts))),
            **{
                name: Ragged(column(f"{name}.offsets").to_numpy(), column(f"{name}.values").to_numpy())
                for name in _RAGGED
            },
        )
        return cls(examples, column("patient_ids"), column("visit_ids"))


@dataclass(frozen=True)
class NewPatients:
    """Patients for a trained model to score, in its vocabularies."""

    cohort: Cohort
    """Its examples have no targets."""
    steps: tuple[Step, ...]
    unknown_drugs: int = 0
    """How many different drugs were left out, because the model does not know them or they have no class."""
