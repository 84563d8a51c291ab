"""ARCI's temporal paths (Eqs. 1-8): attention among a visit's drugs, then from one visit to the next.

Shapes: J heads of width h = d/J, and D distinct drugs in the batch. A token is one drug of one visit.
"""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from visitbench.core.ragged import Ragged
from visitbench.layers.kernels import Linear
from visitbench.layers.transfer import to_device
from visitbench.training.drugs import DrugBatch

LARGEST_TABLE = 400
"""Beyond this many distinct drugs in a batch, attending within each visit is quicker than a table."""
_LARGEST_EXPONENT = 60.0
"""Keeps float32 finite. It binds only where a drug attends e^60 times more to another than to itself."""


class Tokens:
    """The tokens of some visits, end to end, and their places in a (visits, largest visit) grid."""

    def __init__(self, counts: np.ndarray, device: torch.device) -> None:
        real = np.arange(counts.max()) < counts[:, None]
        self.counts, self.size = counts, int(counts.sum())
        self.real = to_device(real, device)
        self._cells = to_device(np.flatnonzero(real), device)
        self._owners = to_device(np.repeat(np.arange(len(counts)), counts), device)

    def pad(self, values: Tensor) -> Tensor:
        """(tokens, J, h) to (visits, J, largest visit, h)."""
        grid = values.new_zeros(self.real.numel(), *values.shape[1:]).index_copy_(0, self._cells, values)
        return grid.unflatten(0, self.real.shape).transpose(1, 2)

    def unpad(self, grid: Tensor) -> Tensor:
        return grid.transpose(1, 2).flatten(0, 1).index_select(0, self._cells)

    def total(self, values: Tensor) -> Tensor:
        """(tokens, J, h) to each visit's sum, (visits, J, h)."""
        return values.new_zeros(len(self.counts), *values.shape[1:]).index_add_(0, self._owners, values)


def attend(
    asking: Tensor, askers: Tokens, answering: Tensor, values: Tensor, answerers: Tokens
) -> tuple[Tensor, Tensor]:
    """What each asking token gathers, (tokens, J, h), and the attention, (visits, J, askers, answerers)."""
    scores = askers.pad(asking * asking.shape[-1] ** -0.5) @ answerers.pad(answering).mT
    attention = scores.where(answerers.real[:, None, None], -torch.inf).softmax(dim=-1)
    return askers.unpad(attention @ answerers.pad(values)), attention


def _by_table(projected: Tensor, visits: Tensor, drugs: Ragged, wanted: np.ndarray) -> tuple[Tensor, Tensor]:
    """Drugs have no positions, so the score of a pair is the same in every visit: one table for each head."""
    query, key, value = projected.permute(1, 2, 0, 3)
    scores = query * query.shape[-1] ** -0.5 @ key.mT  # (J, D, D)
    # A drug is always in its own visit, so centring on the diagonal keeps each normaliser above 1.
    own = scores.detach().diagonal(dim1=1, dim2=2).unsqueeze(-1)
    affinity = (scores - own).clamp(max=_LARGEST_EXPONENT).exp()
    normaliser = visits @ affinity.mT + (1 - visits)  # (J, visits, D)
    received = (visits / normaliser) @ affinity * visits

    visit, drug = (to_device(index[wanted], visits.device) for index in (drugs.owners, drugs.values))
    weights = affinity.index_select(1, drug) * visits.index_select(0, visit)  # (J, tokens, D)
    divisor = normaliser.flatten(1).index_select(1, visit * visits.shape[1] + drug)
    return (received @ value).transpose(0, 1), (weights @ value / divisor.unsqueeze(-1)).transpose(0, 1)


def _by_visit(projected: Tensor, visits: Tensor, drugs: Ragged, wanted: np.ndarray) -> tuple[Tensor, Tensor]:
    """Attention within each visit, for when most of the table's pairs would never meet."""
    tokens = Tokens(drugs.lengths, visits.device)
    query, key, value = projected.index_select(0, to_device(drugs.values, visits.device)).unbind(1)
    each, _ = attend(query, tokens, key, value, tokens)
    return tokens.total(each), each.index_select(0, to_device(wanted, visits.device))


class VisitLevel(nn.Module):
    """Eq. 2."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.query_key_value = Linear(width, 3 * width)

    def forward(
        self, embedded: Tensor, visits: Tensor, drugs: Ragged, wanted: np.ndarray
    ) -> tuple[Tensor, Tensor]:
        """E summed in each visit, (visits, J, h), and E of the `wanted` tokens, (wanted, J, h).

        `embedded` is (D, d). `visits` is multi-hot on the device, and `drugs` lists the same on the host.
        """
        projected = self.query_key_value(embedded).unflatten(1, (3, self.heads, -1))
        return (_by_table if len(embedded) <= LARGEST_TABLE else _by_visit)(projected, visits, drugs, wanted)


class CrossVisit(nn.Module):
    """Eqs. 3-8: each drug of a visit gathers from the drugs of the visit before."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.query = Linear(width, width)
        self.key = Linear(width, width)
        self.previous_value = Linear(width, width)
        self.current_value = Linear(width, width)
        self.merge = Linear(2 * width // heads, width // heads)

    def forward(self, previous: Tensor, before: Tokens, current: Tensor, now: Tokens) -> tuple[Tensor, ...]:
        """From (tokens, J, h) of both visits: ê and Ê of the current tokens, and the attention."""
        previous, current, by_head = previous.flatten(1), current.flatten(1), (self.heads, -1)
        query = self.query(previous).unflatten(1, by_head)  # Eq. 3
        key = self.key(current).unflatten(1, by_head)  # Eq. 4
        value = self.previous_value(previous).unflatten(1, by_head)  # Eq. 5
        gathered, attention = attend(key, now, query, value, before)  # Eqs. 6-7: the keys take the softmax
        own = self.current_value(current).unflatten(1, by_head)
        merged = self.merge(torch.cat([gathered, own], dim=-1).flatten(0, 1))  # Eq. 8
        return gathered, merged.view_as(own), attention


@dataclass(frozen=True)
class Paths:
    """Sums over each packed visit's drugs."""

    embedded: Tensor
    """P̂, (visits, d)."""
    visit_level: Tensor
    """O, the sum of E, (visits, J, h)."""
    cross_visit: Tensor
    """Ô, the sum of ê, (visits, J, h)."""
    merged: Tensor
    """The sum of Ê, (visits, J, h)."""
    attention: list[Tensor]
    """Eq. 6 for each time step after the first."""


class PathEncoder(nn.Module):
    def __init__(self, drugs: int, width: int, heads: int) -> None:
        super().__init__()
        self.embedding = nn.Embedding(drugs, width)
        self.visit_level = VisitLevel(width, heads)
        self.cross_visit = CrossVisit(width, heads)

    def forward(self, batch: DrugBatch) -> Paths:
        device, sizes = batch.visits.device, batch.sizes
        present = np.bincount(batch.drugs.values) > 0
        columns = to_device(np.flatnonzero(present), device)
        embedded, visits = self.embedding(columns), batch.visits.index_select(1, columns)  # Eq. 1
        drugs = Ragged(batch.drugs.offsets, (np.cumsum(present) - 1)[batch.drugs.values])

        # Only an example with several visits needs a vector for each token.
        steps, examples = batch.packing.cells
        linked = examples < sum(sizes[1:2])
        visit_level, each = self.visit_level(embedded, visits, drugs, np.flatnonzero(linked[drugs.owners]))

        cross_visit = [visit_level[: sizes[0]]]
        merged = [visit_level[: sizes[0]]]
        attention = []
        counts = [drugs.lengths[linked & (steps == step)] for step in range(len(sizes))]
        previous, *later = each.split([int(count.sum()) for count in counts])
        for step, current in enumerate(later, 1):
            before = Tokens(counts[step - 1][: sizes[step]], device)
            now = Tokens(counts[step], device)
            gathered, previous, weights = self.cross_visit(previous[: before.size], before, current, now)
            cross_visit.append(now.total(gathered))
            merged.append(now.total(previous))
            attention.append(weights)
        return Paths(visits @ embedded, visit_level, torch.cat(cross_visit), torch.cat(merged), attention)
