"""SafeDrug (Yang et al., "SafeDrug: Dual Molecular Graph Encoders for Recommending Effective and Safe Drug
Combinations", IJCAI 2021).

Departures: a drug without a molecule has a learned vector and a fragment of its own. Unlike in the authors'
code, the molecules' encoder is trained, and β is clipped to [0, 1].
"""

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn

from visitbench.core.ragged import Ragged
from visitbench.core.schema import Schema
from visitbench.layers.kernels import Linear, linear
from visitbench.training.drugs import DrugBatch
from visitbench.training.features import multi_hot
from visitbench_baselines.prescriptions.chemistry import Formulary, Graph, element_graph
from visitbench_baselines.prescriptions.matrices import tally
from visitbench_baselines.prescriptions.safety import Recommender, SafetyConfig
from visitbench_baselines.prescriptions.sparse import SparseMap
from visitbench_baselines.prescriptions.visits import PatientQuery


class SafeDrugConfig(SafetyConfig, frozen=True):
    kp: float = Field(0.05, gt=0)
    """How far above the target the DDI rate is when β reaches 0."""
    molecules_per_drug: int = Field(3, ge=1)


class Mpnn(nn.Module):
    """Twice, m = ReLU(W h + b) and h = m + Σ neighbours' m; then a sum over atoms: (molecules, width).

    Atoms with the same fingerprint share the first m, and those whose neighbours' fingerprints also agree
    share the second, so each is computed once. W commutes with the sum over neighbours, and goes first.
    """

    def __init__(self, graph: Graph, width: int) -> None:
        super().__init__()
        print_of, fingerprints = tally([around] for around in graph.surroundings())
        prints = print_of.indices.tolist()
        reach = [[atom, *(other for other, _ in row)] for atom, row in enumerate(graph.neighbours)]
        # (atoms, kinds): a kind is a collection of fingerprints within one bond.
        kind_of, kinds = tally([tuple(sorted(prints[atom] for atom in near))] for near in reach)
        readers = np.array([len(near) for near in reach], np.float32)[:, None]
        self.spread = SparseMap(multi_hot(Ragged.from_lists(kinds), len(fingerprints)))
        total = graph.membership() @ kind_of.multiply(readers)
        # A sum of hundreds of positive messages would saturate the match's sigmoid from the first step. One
        # constant scales them all, as scaling the second layer would.
        self.total = SparseMap(total * (len(graph.sizes) / max(total.sum(), 1) / width**0.5))
        self.fingerprints = nn.Parameter(torch.randn(len(fingerprints), width))
        self.first, self.second = Linear(width, width), Linear(width, width)

    def forward(self) -> Tensor:
        messages = self.first(self.fingerprints).relu_()
        return self.total(self.spread(linear(messages, self.second.weight)).add_(self.second.bias).relu_())


class SafeDrug(Recommender):
    config: SafeDrugConfig
    needs = ("interactions", "molecules")
    cost = 1.5
    space = {
        "lr": (5e-4, 1e-3, 3e-3, 1e-2),
        "dropout": (0.0, 0.1, 0.3, 0.5),
        "width": (64, 128, 256),
        "batch_size": (32, 64, 128),
        "margin_weight": (0.0, 0.05),
        "ddi_target": (0.06, 0.08),
        "kp": (0.05, 0.1),
    }
    has_fragment: Tensor

    def __init__(self, config: SafeDrugConfig, schema: Schema) -> None:
        super().__init__(config, schema)
        formulary, width = Formulary.of(schema, config.molecules_per_drug), config.width
        labels, fragments = formulary.has_fragment.shape
        self.query = PatientQuery(schema, config)
        self.mpnn = Mpnn(Graph.joined([element_graph(smiles) for smiles in formulary.molecules]), width)
        self.stand_ins = nn.Parameter(torch.randn(formulary.stand_ins, width) * width**-0.5)
        self.mean_of_molecules = SparseMap(formulary.mean_of_molecules)
        self.global_residual = Linear(labels, labels)
        self.global_norm = nn.LayerNorm(labels)
        self.fragment_scores = Linear(width, fragments)
        self.local_output = Linear(fragments, labels)
        self.register_buffer(
            "has_fragment", torch.from_numpy(formulary.has_fragment).float(), persistent=False
        )

    def start_from(self, logits: Tensor) -> None:
        """The global branch starts near 1, so that the product starts near the local branch."""
        self.global_norm.weight.fill_(0.1)
        self.global_norm.bias.fill_(1.0)
        # The mask leaves each drug few inputs, each near 0.5.
        weight = self.local_output.weight.normal_().mul_(self.has_fragment)
        weight /= self.has_fragment.sum(dim=1, keepdim=True).sqrt()
        self.local_output.bias.copy_(logits - weight.sum(dim=1) / 2)

    def encode_drugs(self) -> Tensor:
        """(labels, width)."""
        return self.mean_of_molecules(torch.cat([self.mpnn(), self.stand_ins]))

    def match(self, batch: DrugBatch, drugs: Tensor) -> Tensor:
        query = self.query.latest(batch)
        matched = linear(query, drugs).sigmoid()
        global_branch = self.global_norm(matched + self.global_residual(matched))
        masked = self.local_output.weight * self.has_fragment
        local_branch = linear(self.fragment_scores(query).sigmoid(), masked, self.local_output.bias)
        return global_branch * local_branch

    def accuracy_share(self, rate: Tensor) -> Tensor:
        return (1 + (self.config.ddi_target - rate) / self.config.kp).clamp(0, 1)
