"""Batches of patients' notes, and the network that reads them."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from visitbench.core.context import Context
from visitbench.core.examples import Examples
from visitbench.core.model import Footprint
from visitbench.core.ragged import Ragged, spans
from visitbench.layers.chunks import Budget, map_rows
from visitbench.layers.losses import bce
from visitbench.layers.packing import Packing, pack_rows
from visitbench.layers.transfer import to_device
from visitbench.text.tokens import TokenEncoder
from visitbench.training.network import Network, NetworkConfig

_PREDICTED_AT_ONCE = 64

Pooling = Callable[[Tensor, Tensor], Tensor]
"""(texts, tokens, width) states and their mask, to something for each text."""


class NoteConfig(NetworkConfig, frozen=True):
    """The settings that the DSLAM paper gives all of its models."""

    patience: int = Field(10, ge=0)
    batch_size: int = Field(8, ge=1)
    """Patients, each with all of their notes."""
    width: int = Field(384, ge=1)
    dropout: float = Field(0.3, ge=0, lt=1)
    max_tokens: int = Field(300, ge=3)
    """How much of each note is read, special tokens included."""


@dataclass(frozen=True, eq=False)
class NoteBatch:
    """Some patients' visits, each once and packed by time step, and the examples that label them."""

    rows: Tensor
    """(examples,)"""
    table: Ragged
    """The encoder's table of the whole corpus."""
    notes: np.ndarray
    """(visits,): each visit's row of the table."""
    packing: Packing
    patients: np.ndarray
    """(examples,): each example's sequence in the packing. A patient usually has one."""
    weights: np.ndarray
    """(examples,): each one's share of the batch's loss."""
    steps: np.ndarray
    """(examples,): the time step of the visit that it labels."""

    def labelled(self, values: Tensor) -> Tensor:
        """(visits, ...) to (examples, ...): the visit that each example labels."""
        return self.packing.take(values, self.packing.places[self.patients, self.steps])

    def prefixes(self, *, newest_first: bool = False) -> Ragged:
        """Each example's visits: its own, and all of the patient's before it."""
        lengths = self.steps + 1
        steps = spans(np.zeros_like(lengths), lengths)
        if newest_first:
            steps = self.steps.repeat(lengths) - steps
        return Ragged.from_lengths(lengths, self.packing.places[self.patients.repeat(lengths), steps])

    def mean(self, losses: Tensor) -> Tensor:
        """(examples,) averaged over each patient's visits, then over patients."""
        return losses @ to_device(self.weights, losses.device)


class NoteBatcher:
    """A unit is a patient. Examples that begin at one visit share the longest of their histories."""

    def __init__(self, examples: Examples, table: Ragged, device: torch.device) -> None:
        history = examples.history
        self._table, self._device, self._steps = table, device, history.lengths - 1
        _, self._patients, self._counts = np.unique(
            examples.patients, return_inverse=True, return_counts=True
        )
        beginnings = np.column_stack([self._patients, history.values[history.offsets[:-1]]])
        begun = np.unique(beginnings, axis=0, return_inverse=True)[1].ravel()
        longest = _grouped(begun, self._steps).last[begun]
        along = history.values[spans(history.offsets[longest], history.lengths)]
        departs = np.bincount(history.owners, history.values != along) > 0
        # A history that lacks some of a visit's notes is a sequence of its own.
        leaders, sequences = np.unique(
            np.where(departs, np.arange(len(examples)), longest), return_inverse=True
        )
        visits = history.take(leaders)
        self._examples = _grouped(sequences, self._steps)
        self._sequences = _grouped(self._patients[leaders], leaders)
        self._notes = Ragged(visits.offsets, examples.notes.rows[visits.values])

    def __len__(self) -> int:
        return len(self._sequences)

    def in_order(self, batch_size: int) -> list[np.ndarray]:
        order = np.argsort(-self._counts, kind="stable")
        return np.split(order, range(_PREDICTED_AT_ONCE, len(order), _PREDICTED_AT_ONCE))

    def batch(self, units: np.ndarray) -> NoteBatch:
        sequences, notes, sizes = pack_rows(self._notes, self._sequences.take(units).values)
        examples = self._examples.take(sequences)
        return NoteBatch(
            rows=to_device(examples.values.astype(np.int64), self._device),
            table=self._table,
            notes=notes,
            packing=Packing(sizes, self._device),
            patients=examples.owners,
            weights=(1 / (self._counts[self._patients[examples.values]] * len(units))).astype(np.float32),
            steps=self._steps[examples.values],
        )


def _grouped(groups: np.ndarray, order: np.ndarray) -> Ragged:
    """The members of each group, in this order."""
    return Ragged.from_lengths(np.bincount(groups), np.lexsort((order, groups)))


class NoteNetwork(Network):
    """A notes network: set `encoder`; `forward` takes a `NoteBatch` and returns (examples, labels) logits."""

    task = "notes"
    objectives = ("labels", "binary")
    published = {"epochs": 100, "patience": 0}
    untuned = {"width": 384}
    rungs = (4, 12)
    config: NoteConfig
    encoder: TokenEncoder

    def batcher(self, examples: Examples) -> NoteBatcher:
        return NoteBatcher(examples, self.encoder.table(examples.notes.corpus, self.context), self.device)

    def read(self, table: Ragged, rows: np.ndarray, pooling: Pooling) -> Tensor:
        """Encode and pool these texts, in chunks of similar length. Only pooled results pile up.

        A text that comes several times, as in the overlapping histories of a long record, is read once.
        """

        def pooled(values: np.ndarray, real: np.ndarray) -> Tensor:
            mask = to_device(real, self.device)
            with mixed_precision(self.device):
                return pooling(self.encoder(to_device(values, self.device), mask), mask).float()

        pooling_bytes = 16 * (self.encoder.width + self.config.width + len(self.schema.descriptions))
        budget = Budget.of(self.device, self.parts, self.encoder.activation_bytes + pooling_bytes)
        distinct, places = np.unique(rows, return_inverse=True)
        return map_rows(pooled, table, distinct, budget).index_select(0, to_device(places, self.device))

    def loss(self, batch: NoteBatch, targets: Tensor) -> Tensor:
        return batch.mean(bce(self(batch), targets))

    def prepare(self, train: Examples) -> None:
        self.encoder.prepare(train.notes, self.context)
        self.to(self.device)

    def save(self, folder: Path) -> None:
        super().save(folder)
        self.encoder.save(folder)

    def load(self, folder: Path, context: Context) -> None:
        self.encoder.load(folder)
        super().load(folder, context)


def keep_scale(*weights: Tensor, gain: float = 1.0) -> None:
    """Draw weights that pass a signal on at its size (LeCun's rule).

    torch's defaults shrink it by √3 a layer, which leaves almost nothing of an earlier note to learn from.
    """
    for weight in weights:
        torch.nn.init.normal_(weight, std=gain / weight.shape[1] ** 0.5)


@cache
def uses_bf16(device: torch.device) -> bool:
    return device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)


def mixed_precision(device: torch.device) -> AbstractContextManager[Any]:
    return torch.autocast(device.type, torch.bfloat16) if uses_bf16(device) else nullcontext()


def note_footprint(config: NoteConfig, weights_per_token: int) -> Footprint:
    """The footprint of a network that multiplies each token by so many weights."""
    # The unit of cost is 20,000 visits through 200,000 weights; the paper trains on some 7,000 notes.
    cost = config.likely_epochs * 7000 * config.max_tokens * weights_per_token / (20_000 * 200_000)
    return Footprint(cost=cost, weight_bytes=4 * weights_per_token + 140 * config.width**2)
