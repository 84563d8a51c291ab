"""The graph isomorphism network with bond features (Hu et al., ICLR 2020), over a fixed set of molecules."""

from collections.abc import Sequence

import torch
from scipy import sparse
from torch import Tensor, nn

from visitbench.layers.kernels import Dropout, Linear
from visitbench_baselines.prescriptions.chemistry import Features, Graph
from visitbench_baselines.prescriptions.matrices import averaging, tally
from visitbench_baselines.prescriptions.sparse import SparseMap

_EPSILON = 1e-5


def _one_hots(things: Sequence[Features]) -> sparse.csr_array:
    """(things, feature values): times an embedding table, it adds up each thing's features."""
    return tally(enumerate(features) for features in things)[0]


def _table(rows: int, width: int) -> nn.Parameter:
    return nn.Parameter(torch.randn(rows, width) * width**-0.5)


class Messages(nn.Module):
    """Σ ReLU(neighbour + bond) for each receiver. A neighbour sends one message for each kind of bond."""

    def __init__(self, neighbours: Sequence[Sequence[tuple[int, Features]]], senders: int) -> None:
        super().__init__()
        receive, sent = tally(neighbours)
        sender = sparse.eye_array(senders, format="csr")[[atom for atom, _ in sent]]
        bond = _one_hots([bond for _, bond in sent])
        self.bond_values = bond.shape[1]
        self.send = SparseMap(sparse.hstack([sender, bond]))
        self.receive = SparseMap(receive)

    def forward(self, atoms: Tensor, bonds: Tensor) -> Tensor:
        return self.receive(self.send(torch.cat([atoms, bonds])).relu_())


class AtomNorm(nn.Module):
    """Batch normalisation. Every batch holds all the atoms, so testing needs no running averages."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.ones(width))
        self.bias = nn.Parameter(torch.zeros(width))

    def forward(self, rows: Tensor, shares: Tensor | None) -> Tensor:
        """`shares` gives the part of all atoms that each row stands for, where they are unequal."""
        if shares is None:
            return torch.batch_norm(rows, self.weight, self.bias, None, None, True, 0.0, _EPSILON, False)
        centred = rows - shares @ rows
        return torch.addcmul(self.bias, centred, self.weight * (shares @ centred.square() + _EPSILON).rsqrt())


class GinLayer(nn.Module):
    def __init__(self, messages: Messages, width: int) -> None:
        super().__init__()
        self.messages, self.bonds = messages, _table(messages.bond_values, width)
        self.own_weight = nn.Parameter(torch.ones(()))  # 1 + ε
        self.widen = Linear(width, 2 * width, bias=False)
        self.narrow = Linear(2 * width, width, bias=False)
        self.inner_norm, self.outer_norm = AtomNorm(2 * width), AtomNorm(width)

    def forward(self, receivers: Tensor, senders: Tensor, shares: Tensor | None = None) -> Tensor:
        gathered = self.messages(senders, self.bonds).addcmul_(receivers, self.own_weight)
        hidden = self.inner_norm(self.widen(gathered, fixed_rows=True), shares).relu_()
        return self.outer_norm(self.narrow(hidden, fixed_rows=True), shares)


class Gin(nn.Module):
    """Each molecule's mean over its atoms: (molecules, width).

    Until the first dropout, atoms with the same surroundings are equal: the first layer computes each once.
    """

    shares: Tensor

    def __init__(self, graph: Graph, width: int, layers: int, dropout: float) -> None:
        super().__init__()
        kind_of, kinds = tally([around] for around in graph.surroundings())
        type_of, types = tally([atom] for atom, _ in kinds)
        number = {atom: place for place, atom in enumerate(types)}
        among_kinds = Messages(
            [[(number[atom], bond) for atom, bond in near] for _, near in kinds], len(types)
        )
        among_atoms = Messages(graph.neighbours, len(graph.atoms))
        features = _one_hots(types)
        self.register_buffer("shares", torch.tensor(kind_of.sum(axis=0) / len(graph.atoms)), persistent=False)

        self.atom_features = _table(features.shape[1], width)
        self.embed = SparseMap(features)
        self.to_kinds = SparseMap(type_of)
        self.to_atoms = SparseMap(kind_of)
        self.first = GinLayer(among_kinds, width)
        self.later = nn.ModuleList(GinLayer(among_atoms, width) for _ in range(layers - 1))
        self.dropout = Dropout(dropout)
        self.mean = SparseMap(averaging(graph.membership()))

    def forward(self) -> Tensor:
        types = self.embed(self.atom_features)
        atoms = self.to_atoms(self.first(self.to_kinds(types), types, self.shares))
        for layer in self.later:
            atoms = self.dropout(atoms.relu_())
            atoms = layer(atoms, atoms)
        return self.mean(self.dropout(atoms))
