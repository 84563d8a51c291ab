"""Sets of codes on a device, made dense a few rows at a time."""

import numpy as np
import torch
from torch import Tensor

from visitbench.core.ragged import Ragged


class MultiHot:
    def __init__(self, sets: Ragged, width: int, device: torch.device) -> None:
        counts, self._width = sets.lengths, width
        slots = np.full((len(counts), counts.max(initial=1)), width, np.min_scalar_type(-width - 1))
        slots[np.arange(slots.shape[1]) < counts[:, None]] = sets.values
        self._slots = torch.from_numpy(slots).to(device)

    def __getitem__(self, rows: Tensor) -> Tensor:
        """(rows, width), 0 or 1."""
        slots = self._slots.index_select(0, rows).long()
        return torch.zeros(len(rows), self._width + 1, device=slots.device).scatter_(1, slots, 1.0)[:, :-1]
