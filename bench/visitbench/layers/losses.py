"""Losses on predicted sets of labels. Each takes (examples, labels) and gives one value for each example."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from visitbench.core.examples import Examples
from visitbench.core.schema import Schema


def bce(logits: Tensor, targets: Tensor) -> Tensor:
    """Binary cross-entropy, averaged over the labels."""
    return functional.binary_cross_entropy_with_logits(logits, targets, reduction="none").mean(dim=1)


def hinge(probabilities: Tensor, targets: Tensor) -> Tensor:
    """The multi-label margin loss: Σ max(0, 1 − (p_true − p_false)) over pairs, divided by the labels.

    Probabilities differ by at most 1, so no pair is clipped and the sum needs no table of pairs.
    """
    share = targets.mean(dim=1, keepdim=True)
    return ((1 - share) * targets + probabilities * (share - targets)).sum(dim=1)


def base_rate_logits(train: Examples) -> Tensor:
    """(labels,): output biases that predict how common each label is.

    From zero logits, the quickest way to make labels rare is to saturate the hidden units, which then
    ignore the patient for many epochs.
    """
    prevalence = (train.label_counts() + 0.5) / (len(train) + 1)
    return torch.tensor(prevalence, dtype=torch.float32).logit()


class Interactions(nn.Module):
    """The drug-drug interaction (DDI) graph, and what a loss asks of it."""

    matrix: Tensor

    def __init__(self, schema: Schema) -> None:
        super().__init__()
        matrix = torch.from_numpy(schema.interaction_matrix()).float()
        self.register_buffer("matrix", matrix, persistent=False)

    def penalty(self, probabilities: Tensor) -> Tensor:
        """pᵀAp: the expected number of interacting ordered pairs in a predicted set."""
        return (probabilities @ self.matrix * probabilities).sum(dim=1)

    def _pairs(self, probabilities: Tensor, threshold: float) -> tuple[Tensor, Tensor]:
        chosen = probabilities.detach().clone().gt_(threshold)
        sizes = chosen.sum(dim=1)
        return self.penalty(chosen), sizes * (sizes - 1)

    def rate(self, probabilities: Tensor, threshold: float = 0.5) -> Tensor:
        """Interacting pairs over all pairs of the predicted set; 0 if there are none. It has no gradient."""
        interacting, pairs = self._pairs(probabilities, threshold)
        return interacting / pairs.clamp(min=1)

    def pooled_rate(self, probabilities: Tensor, threshold: float) -> Tensor:
        """One rate for the whole batch."""
        interacting, pairs = self._pairs(probabilities, threshold)
        return interacting.sum() / pairs.sum().clamp(min=1)
