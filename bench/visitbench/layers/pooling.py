"""Poolings of token states that DSLAM and its baselines share."""

from math import inf, sqrt

import torch
from torch import Tensor, nn

from visitbench.layers.kernels import linear

_TOKENS_AT_ONCE = 1024


def mean_pool(states: Tensor, mask: Tensor) -> Tensor:
    """(texts, tokens, width) to (texts, width), leaving out the padding."""
    return _weighted_sum(states, mask / mask.sum(dim=1, keepdim=True))


def _weighted_sum(states: Tensor, weights: Tensor) -> Tensor:
    return (weights.unsqueeze(1) @ states).squeeze(1)


class MatchAttention(nn.Module):
    """Eqs. 11-13 of the DSLAM paper: a token weighs as much as it resembles its best-matching key.

    The keys are the label descriptions' vectors or, without them, the note's own tokens (self-attention).
    fc3 is linear, so it is applied to the keys and to the pooled vector rather than to every token.
    """

    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.fc3 = nn.Linear(inputs, width, bias=False)
        self.fc4 = nn.Linear(inputs, width, bias=False)

    def weights(self, states: Tensor, mask: Tensor, labels: Tensor | None = None) -> Tensor:
        """(notes, tokens): g of Eq. 12. `labels` is (descriptions, inputs)."""
        scale = sqrt(self.fc3.in_features)  # D of Eq. 11
        if labels is None:
            keys = linear(states.flatten(0, 1), self.fc3.weight.T @ self.fc4.weight / scale)
            best = _best_match(states, keys.unflatten(0, mask.shape), mask)
        else:
            keys = self.fc4(labels) @ self.fc3.weight / scale
            best = (states @ keys.T).max(dim=2).values
        return best.masked_fill(~mask, -inf).softmax(dim=1)

    def forward(self, states: Tensor, mask: Tensor, labels: Tensor | None = None) -> Tensor:
        """(notes, tokens, inputs) to (notes, width): e of Eq. 13."""
        return self.fc3(_weighted_sum(states, self.weights(states, mask, labels)))


def _best_match(states: Tensor, keys: Tensor, mask: Tensor) -> Tensor:
    """Each token's largest product with a key of its note. Only that key has a gradient, so none is kept
    for the (tokens, tokens) table that finds it."""
    with torch.no_grad():
        hidden = states.new_zeros(mask.shape).masked_fill_(~mask, -inf).unsqueeze(1)
        tables = (torch.baddbmm(hidden, some, keys.mT) for some in states.split(_TOKENS_AT_ONCE, dim=1))
        winners = torch.cat([table.max(dim=2, keepdim=True).indices for table in tables], dim=1)
    return (states * keys.gather(1, winners.expand_as(keys))).sum(dim=2)
