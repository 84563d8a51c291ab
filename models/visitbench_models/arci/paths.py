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

    def first(self, visits: int) -> "Tokens":
        return Tokens(self.counts[:visits], self.real.device)

    def pad(self, values: Tensor) -> Tensor:
        """(tokens, J, h) to (visits, J, largest visit, h)."""
        grid = values.new_zeros(self.real.numel(), *values.shape[1:]).index_copy_(0, self._cells, values)
        return grid.unflatten(0, self.real.shape).transpose(1, 2)

    def unpad(self, grid: Tensor) -> Tensor:
        return grid.transpose(1, 2).flatten(0, 1).index_select(0, self._cells)


def attend(asking: Tensor, askers: Tokens, answering: Tensor, answerers: Tokens) -> Tensor:
    """From (tokens, J, h) of both sides to the attention, (visits, J, askers, answerers)."""
    scores = askers.pad(asking * asking.shape[-1] ** -0.5) @ answerers.pad(answering).mT
    return scores.where(answerers.real[:, None, None], -torch.inf).softmax(dim=-1)


def _by_table(projected: Tensor, visits: Tensor, drugs: Ragged, wanted: np.ndarray) -> tuple[Tensor, Tensor]:
    """Drugs have no positions, so the score of a pair is the same in every visit: one table for each head."""
    query, key, value = projected.permute(1, 2, 0, 3).contiguous()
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
    each = tokens.unpad(attend(query, tokens, key, tokens) @ tokens.pad(value))
    return tokens.pad(each).sum(dim=2), each.index_select(0, to_device(wanted, visits.device))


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

    def attention(self, previous: Tensor, before: Tokens, current: Tensor, now: Tokens) -> Tensor:
        """Eqs. 3, 4 and 6, from (tokens, J, h) of both visits. The keys take the softmax."""
        return attend(_across_heads(self.key, current), now, _across_heads(self.query, previous), before)

    def each(
        self, attention: Tensor, previous: Tensor, before: Tokens, current: Tensor, now: Tokens
    ) -> Tensor:
        """Ê of each current token, (tokens, J, h)."""
        value = _across_heads(self.previous_value, previous)  # Eq. 5
        return self._merged(now.unpad(attention @ before.pad(value)), current)  # Eq. 7

    def means(self, read: Tensor, current: Tensor) -> tuple[Tensor, Tensor]:
        """The means of ê and Ê over each visit's drugs, (visits, J, h). Both are linear in the tokens.

        `read` is the earlier visit's tokens under each head's mean attention, (visits, J, d), and `current`
        is the mean of E.
        """
        weight = self.previous_value.weight.unflatten(0, (self.heads, -1))
        gathered = torch.einsum("vjd,jhd->vjh", read, weight) + self.previous_value.bias.view(self.heads, -1)
        return gathered, self._merged(gathered, current)

    def _merged(self, gathered: Tensor, current: Tensor) -> Tensor:
        """Eq. 8."""
        both = torch.cat([gathered, _across_heads(self.current_value, current)], dim=-1)
        return self.merge(both.flatten(0, 1)).view_as(current)


def _across_heads(layer: Linear, values: Tensor) -> Tensor:
    return layer(values.flatten(1)).view_as(values)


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
        linked = examples < batch.packing.several
        visit_level, each = self.visit_level(embedded, visits, drugs, np.flatnonzero(linked[drugs.owners]))

        first, later = visit_level.tensor_split([sizes[0]])
        if len(sizes) == 1:
            return Paths(visits @ embedded, first, first, first, [])

        tokens = [Tokens(drugs.lengths[linked & (steps == step)], device) for step in range(len(sizes))]
        attention, read = self._follow(each, tokens)
        counts = visits[sizes[0] :].sum(dim=1)[:, None, None]
        gathered, merged = (
            torch.cat([first, counts * mean]) for mean in self.cross_visit.means(read, later / counts)
        )
        return Paths(visits @ embedded, visit_level, gathered, merged, attention)

    def _follow(self, each: Tensor, tokens: list[Tokens]) -> tuple[list[Tensor], Tensor]:
        """The attention of each time step after the first, and what `CrossVisit.means` needs of it."""
        attention, read = [], []
        previous, *later = each.split([step.size for step in tokens])
        before = tokens[0]
        for step, (current, now) in enumerate(zip(later, tokens[1:], strict=True), 1):
            weights = self.cross_visit.attention(previous, before, current, now)
            attention.append(weights)
            shares = now.real / now.real.sum(dim=1, keepdim=True, dtype=weights.dtype)
            received = (weights * shares[:, None, :, None]).sum(dim=2)  # (visits, J, earlier tokens)
            read.append(received @ before.pad(previous).transpose(1, 2).flatten(2))
            if step + 1 < len(tokens):
                # Only a visit that another follows needs Ê of each token. Those come first.
                followed = len(tokens[step + 1].counts)
                before, now = before.first(followed), now.first(followed)
                weights = weights[:followed, :, : now.counts.max(), : before.counts.max()]
                previous = self.cross_visit.each(
                    weights, previous[: before.size], before, current[: now.size], now
                )
                before = now
        return attention, torch.cat(read)
