"""Sequences of unequal length, laid out by time step without padding."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from visitbench.core.ragged import Ragged
from visitbench.layers.transfer import to_device


def pack_rows(table: Ragged, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray, list[int]]:
    """These rows with the longest first, their values packed by time step, and `Packing`'s sizes."""
    lengths = table.offsets[rows + 1] - table.offsets[rows]
    order = np.argsort(-lengths, kind="stable")
    rows, steps = rows[order], np.arange(lengths.max())[:, None]
    real = steps < lengths[order]
    return rows, table.values[(table.offsets[rows] + steps)[real]], real.sum(axis=1).tolist()


@dataclass(frozen=True, eq=False)
class Packing:
    """The layout of torch's `PackedSequence`: every sequence's first item, then the second items, and so on.

    The longest sequence comes first. Indices are worked out on the host, so nothing waits for the device.
    """

    sizes: list[int]
    """How many sequences have an item at each time step."""
    device: torch.device

    @cached_property
    def real(self) -> np.ndarray:
        """(sequences, steps): true where there is an item."""
        return np.arange(self.sizes[0])[:, None] < np.array(self.sizes)

    @cached_property
    def places(self) -> np.ndarray:
        """(sequences, steps): where each item is packed; 0 for padding."""
        return (np.cumsum(self.sizes) - self.sizes + np.arange(self.sizes[0])[:, None]) * self.real

    @cached_property
    def cells(self) -> tuple[np.ndarray, ...]:
        """(items,) twice: each item's time step and sequence."""
        return np.nonzero(self.real.T)

    @cached_property
    def ends(self) -> np.ndarray:
        """(sequences,): where each last item is packed."""
        return self.places.max(axis=1)

    @cached_property
    def remaining(self) -> np.ndarray:
        """(items,): how many items follow each in its sequence."""
        steps, sequences = self.cells
        return self.real.sum(axis=1)[sequences] - 1 - steps

    @cached_property
    def mask(self) -> Tensor:
        """`real`, on the device."""
        return to_device(self.real, self.device)

    @cached_property
    def owners(self) -> Tensor:
        """(items,): each item's sequence."""
        return to_device(np.ascontiguousarray(self.cells[1]), self.device)

    @property
    def several(self) -> int:
        """How many sequences have several items."""
        return self.sizes[1] if len(self.sizes) > 1 else 0

    @cached_property
    def longer(self) -> Packing:
        """The sequences with several items. They come first, so they keep their numbers."""
        return Packing([self.sizes[1], *self.sizes[1:]], self.device)

    def of_longer(self, values: Tensor) -> Tensor:
        """(items, ...) cut to the items of `longer`."""
        return torch.cat([values[: self.sizes[1]], values[self.sizes[0] :]])

    def take(self, values: Tensor, places: np.ndarray) -> Tensor:
        """The rows of `values` at host indices of any shape."""
        return values.index_select(0, to_device(places.ravel(), self.device)).unflatten(0, places.shape)

    def pad(self, values: Tensor) -> Tensor:
        """(items, width) to (sequences, steps, width), with zeros after the last item."""
        return self.take(values, self.places) * self.mask.unsqueeze(-1)

    def unpad(self, padded: Tensor) -> Tensor:
        """(sequences, steps, ...) to (items, ...)."""
        steps, sequences = self.cells
        return self.take(padded.flatten(0, 1), sequences * len(self.sizes) + steps)

    def last(self, values: Tensor) -> Tensor:
        """(items, width) to (sequences, width): each sequence's last item."""
        return self.take(values, self.ends)

    def reverse(self, values: Tensor) -> Tensor:
        """(items, width), with each sequence running backwards."""
        return self.take(values, self.places[self.cells[1], self.remaining])

    def before(self, values: Tensor) -> Tensor:
        """(items, width) to the predecessor of each item that has one: they pair with `values[sizes[0]:]`."""
        return self.take(values, np.flatnonzero(self.remaining))

    def total(self, values: Tensor) -> Tensor:
        """(items, width) to (sequences, width): each sequence's sum."""
        return values.new_zeros(self.sizes[0], values.shape[1]).index_add(0, self.owners, values)

    def softmax(self, scores: Tensor) -> Tensor:
        """(items, 1) to weights that sum to 1 within each sequence."""
        padded = self.take(scores, self.places).where(self.mask.unsqueeze(-1), -torch.inf)
        return self.unpad(padded.softmax(dim=1))
