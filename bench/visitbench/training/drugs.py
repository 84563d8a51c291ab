"""Batches of prescription histories, packed by time step, and the network that reads them."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import PackedSequence

from visitbench.core.examples import Examples
from visitbench.core.ragged import Ragged
from visitbench.training.network import Network
from visitbench.training.packing import Packing, pack_rows
from visitbench.training.transfer import to_device

_VISITS_PREDICTED_AT_ONCE = 512


@dataclass(frozen=True, eq=False)
class DrugBatch:
    """Examples with the longest history first, and their visits without padding.

    Visits are packed as in torch's `PackedSequence`: every example's oldest visit, then the second
    visit of those that have one, and so on.
    """

    rows: Tensor
    """(examples,)"""
    visits: Tensor
    """(visits, drugs), multi-hot. A linear layer without bias turns it into summed embeddings."""
    sizes: list[int]
    """How many examples have a visit at each time step."""
    drugs: Ragged
    """The packed visits' drugs on the host, for building indices without waiting for the device."""

    @cached_property
    def packing(self) -> Packing:
        return Packing(self.sizes, self.visits.device)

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

    def __init__(self, examples: Examples, device: torch.device) -> None:
        self._history, self._drugs, self._device = examples.history, examples.drugs, device
        self._lengths, self._width = examples.history.lengths, len(examples.schema.drugs)
        counts = examples.drugs.lengths
        slots = np.full(
            (len(counts), counts.max(initial=1)), self._width, np.min_scalar_type(-self._width - 1)
        )
        slots[np.arange(slots.shape[1]) < counts[:, None]] = examples.drugs.values
        self._slots = torch.from_numpy(slots).to(device)

    def __len__(self) -> int:
        return len(self._history)

    def in_order(self, batch_size: int) -> list[np.ndarray]:
        order = np.argsort(-self._lengths, kind="stable")
        group = np.cumsum(self._lengths[order]) // _VISITS_PREDICTED_AT_ONCE
        return np.split(order, np.flatnonzero(np.diff(group)) + 1)

    def batch(self, units: np.ndarray) -> DrugBatch:
        rows, visits, sizes = pack_rows(self._history, units)
        slots = self._slots.index_select(0, to_device(visits.astype(np.int64), self._device)).long()
        multi_hot = torch.zeros(len(visits), self._width + 1, device=self._device).scatter_(1, slots, 1.0)
        return DrugBatch(to_device(rows, self._device), multi_hot[:, :-1], sizes, self._drugs.take(visits))


class DrugNetwork(Network):
    """A prescription network: `forward` takes a `DrugBatch` and returns logits, (examples, labels)."""

    published = {"epochs": 20, "patience": 0}
    untuned = {"width": 256}

    def batcher(self, examples: Examples) -> DrugBatcher:
        return DrugBatcher(examples, self.device)

    def as_labels(self, visits: Tensor) -> Tensor:
        """Multi-hot (visits, drugs) to (visits, labels)."""
        return visits.index_select(1, to_device(self.schema.drug_of_label, visits.device))
