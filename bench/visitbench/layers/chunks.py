"""Rows of very unequal length, such as notes or histories, run in padded chunks of similar length."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.utils.checkpoint import checkpoint

from visitbench.core.ragged import Ragged
from visitbench.layers.memory import release_freed_memory
from visitbench.layers.transfer import to_device

_CPU_BYTES = 2**30
_GPU_SHARE = 0.4
_CHUNKS_BETWEEN_RELEASES = 16


@dataclass(frozen=True)
class Budget:
    """Limits on the work done at once, counted in positions: tokens, or visits of a history."""

    device: torch.device
    chunk: int
    """The most in a chunk, unless one row alone is longer."""
    padding: int
    """The most padding in a chunk: about what one more call would cost."""
    kept: int
    """The most whose activations wait for the backward pass. The rest are computed again then."""

    @classmethod
    def of(cls, device: torch.device, parts: int, bytes_each: int) -> Budget:
        """A GPU wants few, large calls; a CPU wants little padding and tensors that stay in its cache."""
        if device.type == "cuda":
            memory = int(torch.cuda.get_device_properties(device).total_memory * _GPU_SHARE)
            chunk, padding = 32_768, 4096
        else:
            memory, chunk, padding = _CPU_BYTES, 2048, 192
        kept = memory // (bytes_each * parts)
        return cls(device, min(chunk // parts, kept), padding, kept)


def by_length(lengths: np.ndarray, budget: Budget) -> list[np.ndarray]:
    """Every row's number once, the longest first, cut into chunks."""
    order = np.argsort(-lengths, kind="stable")
    chunks = []
    while len(order):
        longest = lengths[order[0]]
        fitting = order[: max(1, budget.chunk // longest)]
        count = np.count_nonzero(np.cumsum(longest - lengths[fitting]) <= budget.padding)
        chunks.append(order[:count])
        order = order[count:]
    return chunks


def padded(table: Ragged, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(rows, longest, ...) values, padded with each row's last, and a mask that is true for real ones."""
    starts, ends = table.offsets[rows, None], table.offsets[rows + 1, None]
    places = starts + np.arange((ends - starts).max())
    return table.values.take(np.minimum(places, ends - 1), axis=0), places < ends


def map_rows(
    function: Callable[[np.ndarray, np.ndarray], Tensor], table: Ragged, rows: np.ndarray, budget: Budget
) -> Tensor:
    """`function(values, mask)` of each of these non-empty rows, in their order, within the budget."""

    def run(chunk: np.ndarray, _anchor: Tensor) -> Tensor:
        return function(*padded(table, rows[chunk]))

    # `checkpoint` replays a GPU's dropout only if one of its arguments is on that GPU.
    anchor = torch.empty(0, device=budget.device)
    lengths = table.offsets[rows + 1] - table.offsets[rows]
    chunks = by_length(lengths, budget)
    # The last chunks are the ones kept, as the backward pass frees them before it repeats any other.
    remaining = sum(len(chunk) * lengths[chunk[0]] for chunk in chunks)
    results = []
    for number, chunk in enumerate(chunks, 1):
        if number % _CHUNKS_BETWEEN_RELEASES == 0:
            release_freed_memory()
        repeated = remaining > budget.kept and torch.is_grad_enabled()
        results.append(
            checkpoint(run, chunk, anchor, use_reentrant=False) if repeated else run(chunk, anchor)
        )
        remaining -= len(chunk) * lengths[chunk[0]]
    return torch.cat(results).index_select(0, to_device(np.argsort(np.concatenate(chunks)), budget.device))
