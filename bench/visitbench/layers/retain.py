"""The attention over visits of RETAIN (Choi et al., NeurIPS 2016), which several models use."""

import numpy as np
import torch
from torch import Tensor, nn

from visitbench.layers.kernels import Linear, tanh
from visitbench.layers.packing import Packing
from visitbench.layers.recurrent import Gru


class VisitAttention(nn.Module):
    """RETAIN's α: a GRU, a scalar score for each visit, and a softmax over each history."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.gru = Gru(width, width)
        self.score = Linear(width, 1, bias=False)

    def forward(self, visits: Tensor, packing: Packing) -> Tensor:
        """(visits, width) to (visits, 1). A lone visit weighs 1 whatever the GRU says, so it is not run."""
        if len(packing.sizes) == 1:
            return visits.new_ones(len(visits), 1)
        longer = packing.longer
        weights = longer.softmax(self.score(self.gru.states(packing.of_longer(visits), longer)))
        first, later = weights.tensor_split([longer.sizes[0]])
        return torch.cat([first, visits.new_ones(packing.sizes[0] - len(first), 1), later])


class RetainAttention(nn.Module):
    """The context Σ α·β⊙v, where α and β come from two GRUs that read the newest visit first."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.alpha = VisitAttention(width)
        self.beta_gru = Gru(width, width)
        self.beta = Linear(width, width)

    def packed(self, visits: Tensor, packing: Packing) -> Tensor:
        """(visits, width), oldest first, to (histories, width)."""
        visits = packing.reverse(visits)
        beta = self._beta(visits, packing)
        return packing.total(self.alpha(visits, packing) * beta * visits)

    def weights(self, visits: Tensor, packing: Packing) -> tuple[Tensor, Tensor]:
        """α, (visits, 1), and β, (visits, width), oldest first."""
        visits = packing.reverse(visits)
        return packing.reverse(self.alpha(visits, packing)), packing.reverse(self._beta(visits, packing))

    def _beta(self, newest_first: Tensor, packing: Packing) -> Tensor:
        return tanh(self.beta(self.beta_gru.states(newest_first, packing)))

    def forward(self, values: Tensor, lengths: np.ndarray) -> Tensor:
        """(histories, steps, width), oldest first and right-padded, to (histories, width).

        `lengths` is on the host, in any order, and holds no zero.
        """
        order = np.argsort(-lengths, kind="stable")
        packing = Packing((np.arange(lengths.max())[:, None] < lengths).sum(axis=1).tolist(), values.device)
        steps, histories = packing.cells
        visits = packing.take(values.flatten(0, 1), order[histories] * values.shape[1] + steps)
        return packing.take(self.packed(visits, packing), np.argsort(order))
