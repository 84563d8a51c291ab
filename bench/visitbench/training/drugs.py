"""Batches of coded histories, packed by time step, and the network that reads them."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import PackedSequence

from visitbench.core.context import Context
from visitbench.core.examples import Examples
from visitbench.core.model import Config
from visitbench.core.names import DRUGS
from visitbench.core.ragged import Ragged
from visitbench.core.schema import Schema
from visitbench.layers.packing import Packing, pack_rows
from visitbench.layers.transfer import to_device
from visitbench.training.features import attribute_matrix, attribute_scales
from visitbench.training.multi_hot import MultiHot
from visitbench.training.network import Network

_VISITS_PREDICTED_AT_ONCE = 512


@dataclass(frozen=True, eq=False)
class DrugBatch:
    """Examples with the longest history first, and their visits without padding.

    Visits are packed as in torch's `PackedSequence`: every example's oldest visit, then the second
    visit of those that have one, and so on.
    """

    rows: Tensor
    """(examples,)"""
    sizes: list[int]
    """How many examples have a visit at each time step."""
    source: DrugBatcher
    packed: np.ndarray
    """(visits,): each one's row in the source."""

    @cached_property
    def visits(self) -> Tensor:
        """(visits, drugs), multi-hot. A linear layer without bias turns it into summed embeddings."""
        return self.source.drugs[to_device(self.packed.astype(np.int64), self.rows.device)]

    @cached_property
    def drugs(self) -> Ragged:
        """The visits' drugs on the host, for building indices without waiting for the device."""
        return self.source.examples.codes[DRUGS].take(self.packed)

    def codes(self, stream: str) -> tuple[Tensor, Tensor]:
        """The visits' codes and where each visit's begin: the input of `nn.EmbeddingBag`."""
        codes = self.source.examples.codes[stream].take(self.packed)
        return to_device(codes.values.astype(np.int64), self.rows.device), to_device(
            codes.offsets[:-1], self.rows.device
        )

    @property
    def attributes(self) -> Tensor:
        """(examples, `attribute_width(schema)`): numbers scaled on training patients, categories one-hot."""
        return self.source.attributes.index_select(0, self.rows)

    @property
    def elapsed(self) -> Tensor:
        """(visits,): the time from each visit to its example's latest input visit."""
        times = self.source.examples.times[self.packed]
        return to_device(
            (times[self.packing.ends][self.packing.cells[1]] - times).astype(np.float32), self.rows.device
        )

    @cached_property
    def packing(self) -> Packing:
        return Packing(self.sizes, self.rows.device)

    @property
    def mask(self) -> Tensor:
        """(examples, steps): true where there is a visit."""
        return self.packing.mask

    def pack(self, values: Tensor) -> PackedSequence:
        """(visits, width) as the input of `nn.GRU` or `nn.LSTM`."""
        return PackedSequence(values, torch.tensor(self.sizes))

    def pad(self, values: Tensor) -> Tensor:
        """(visits, width) to (examples, steps, width), oldest first, with zeros after the last visit."""
        return self.packing.pad(values)

    def last(self, values: Tensor) -> Tensor:
        """(visits, width) to (examples, width): each example's latest visit."""
        return self.packing.last(values)


class DrugBatcher:
    """Keeps every visit's drugs on the device; a batch sends only its visit numbers there."""

    def __init__(self, examples: Examples, device: torch.device, scales: np.ndarray | None = None) -> None:
        self.examples = examples
        self._history = examples.history
        self._lengths = examples.history.lengths
        self._device = device
        self.attributes = torch.from_numpy(
            attribute_matrix(examples, np.zeros((0, 2)) if scales is None else scales)
        ).to(device)

    @cached_property
    def drugs(self) -> MultiHot:
        return MultiHot(self.examples.drugs, len(self.examples.schema.drugs), self._device)

    def __len__(self) -> int:
        return len(self._history)

    def in_order(self, batch_size: int) -> list[np.ndarray]:
        order = np.argsort(-self._lengths, kind="stable")
        group = np.cumsum(self._lengths[order]) // _VISITS_PREDICTED_AT_ONCE
        return np.split(order, np.flatnonzero(np.diff(group)) + 1)

    def batch(self, units: np.ndarray) -> DrugBatch:
        rows, visits, sizes = pack_rows(self._history, units)
        return DrugBatch(to_device(rows, self._device), sizes, self, visits)


class DrugNetwork(Network):
    """A network on codes: `forward` takes a `DrugBatch` and returns logits, (examples, labels)."""

    published = {"epochs": 20, "patience": 0}
    untuned = {"width": 256}
    attribute_scales: Tensor

    def __init__(self, config: Config, schema: Schema) -> None:
        super().__init__(config, schema)
        scales = torch.ones(len(schema.attributes), 2)
        self.register_buffer("attribute_scales", scales, persistent=bool(schema.attributes))

    def fit(self, train: Examples, valid: Examples, context: Context) -> None:
        self.attribute_scales.copy_(torch.from_numpy(attribute_scales(train)))
        super().fit(train, valid, context)

    def batcher(self, examples: Examples) -> DrugBatcher:
        scales = self.attribute_scales.cpu().numpy() if self.schema.attributes else None
        return DrugBatcher(examples, self.device, scales)

    def as_labels(self, visits: Tensor) -> Tensor:
        """Multi-hot (visits, drugs) to (visits, labels)."""
        return visits.index_select(1, to_device(self.schema.drug_of_label.copy(), visits.device))
