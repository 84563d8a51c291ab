"""Losses on predicted drug sets. Each is a mean over the batch."""

import torch
from torch import Tensor, nn

from visitbench.core.schema import Schema


def hinge(probabilities: Tensor, targets: Tensor) -> Tensor:
    """The multi-label margin loss: Σ max(0, 1 − (p_true − p_false)) over pairs, divided by the labels.

    Probabilities differ by at most 1, so no pair is clipped and the sum needs no table of pairs.
    """
    labels, true = targets.shape[1], targets.sum(dim=1, keepdim=True)
    false = labels - true
    pairs = (true * false).sum() + (probabilities * (true - labels * targets)).sum()
    return pairs / targets.numel()


class Interactions(nn.Module):
    """The drug-drug interaction (DDI) graph, and what a loss asks of it."""

    matrix: Tensor

    def __init__(self, schema: Schema) -> None:
        super().__init__()
        self.register_buffer(
            "matrix", torch.from_numpy(schema.interaction_matrix()).float(), persistent=False
        )

    def penalty(self, probabilities: Tensor) -> Tensor:
        """pᵀAp: the expected number of interacting ordered pairs in a predicted set."""
        return (probabilities @ self.matrix * probabilities).sum() / len(probabilities)

    def rate(self, probabilities: Tensor, threshold: float = 0.5) -> Tensor:
        """Interacting pairs over all predicted pairs; 0 if there are none. It has no gradient."""
        chosen = (probabilities.detach() > threshold).to(probabilities.dtype)
        sizes = chosen.sum(dim=1)
        return self.penalty(chosen) * len(chosen) / (sizes * (sizes - 1)).sum().clamp(min=1)
