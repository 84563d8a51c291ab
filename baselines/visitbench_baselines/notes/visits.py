"""From packed visit vectors, (visits, width), to a state for each example, (examples, width).

None of them reads past the visit that an example labels. A GRU that runs backwards would, so it runs
separately on each example's prefix of the patient's visits.
"""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn

from visitbench.core.ragged import Ragged
from visitbench.layers.chunks import Budget, map_rows
from visitbench.layers.recurrent import Gru
from visitbench.layers.retain import RetainAttention
from visitbench.layers.transfer import to_device
from visitbench.text.notes import NoteBatch


def _each(function: Callable[[np.ndarray, np.ndarray], Tensor], prefixes: Ragged, budget: Budget) -> Tensor:
    return map_rows(function, prefixes, np.arange(len(prefixes)), budget)


class ForwardGru(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.gru = Gru(width, width)

    def forward(self, visits: Tensor, batch: NoteBatch, budget: Budget) -> Tensor:
        return batch.labelled(self.gru.states(visits, batch.packing))


class PrefixRetain(nn.Module):
    """RETAIN (Choi et al., NeurIPS 2016)."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.attention = RetainAttention(width)

    def forward(self, visits: Tensor, batch: NoteBatch, budget: Budget) -> Tensor:
        def context(places: np.ndarray, real: np.ndarray) -> Tensor:
            return self.attention(batch.packing.take(visits, places), real.sum(axis=1))

        return _each(context, batch.prefixes(), budget)


class Dipole(nn.Module):
    """Dipole (Ma et al., KDD 2017), with its general attention. A first visit's context is zero."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.forwards = Gru(width, width)
        self.backwards = nn.GRU(width, width, batch_first=True)
        self.score = nn.Linear(2 * width, 2 * width, bias=False)
        self.combine = nn.Linear(4 * width, width)

    def forward(self, visits: Tensor, batch: NoteBatch, budget: Budget) -> Tensor:
        visits, take = visits.relu(), batch.packing.take
        forwards = self.forwards.states(visits, batch.packing)

        def attend(places: np.ndarray, real: np.ndarray) -> Tensor:
            states = torch.cat([take(forwards, places), self.backwards(take(visits, places))[0]], dim=2)
            current, earlier = states[:, 0], states[:, 1:]
            mask = to_device(real[:, None, 1:].copy(), visits.device)
            scores = (self.score(current).unsqueeze(1) @ earlier.mT).where(mask, torch.finfo().min)
            context = (scores.softmax(dim=2) * mask) @ earlier
            return torch.cat([context.squeeze(1), current], dim=1)

        return self.combine(_each(attend, batch.prefixes(newest_first=True), budget)).tanh()
