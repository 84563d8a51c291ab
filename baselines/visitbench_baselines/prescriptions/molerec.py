"""MoleRec (Yang et al., "MoleRec: Combinatorial Drug Recommendation with Substructure-Aware Molecular
Representation Learning", WWW 2023).

Departures: a drug without a molecule has a learned vector and a learned fragment of its own; the GINs
normalise over all atoms at test as they do in training.
"""

from typing import Self

import numpy as np
import torch
from pydantic import Field, model_validator
from torch import Tensor, nn
from torch.nn import functional

from visitbench.core.schema import Schema
from visitbench.layers.kernels import Linear, linear
from visitbench.training.drugs import DrugBatch
from visitbench_baselines.prescriptions.chemistry import Formulary, Graph, featured_graph
from visitbench_baselines.prescriptions.gin import Gin
from visitbench_baselines.prescriptions.safety import Recommender, SafetyConfig
from visitbench_baselines.prescriptions.sparse import SparseMap
from visitbench_baselines.prescriptions.visits import PatientQuery

_HEADS = 2


class MoleRecConfig(SafetyConfig, frozen=True):
    layers: int = Field(4, ge=1)
    """Of each GIN."""
    steepness: float = Field(2.5, gt=0)
    """c: how fast β falls as the DDI rate passes its target."""
    molecules_per_drug: int = Field(3, ge=1)
    fragment_table: bool = False
    """Learn a vector for each fragment, in place of the fragments' GIN."""

    @model_validator(mode="after")
    def _heads_divide_width(self) -> Self:
        if self.width % _HEADS:
            raise ValueError(f"width {self.width} is not divisible by MoleRec's {_HEADS} heads")
        return self


class Structures(nn.Module):
    """A GIN's vector for each SMILES string, then `learned` free vectors."""

    def __init__(self, smiles: list[str], learned: int, config: MoleRecConfig) -> None:
        super().__init__()
        graph = Graph.joined([featured_graph(one) for one in smiles])
        self.gin = Gin(graph, config.width, config.layers, config.dropout) if smiles else None
        self.learned = nn.Parameter(torch.randn(learned, config.width))

    def forward(self) -> Tensor:
        return torch.cat([self.gin(), self.learned]) if self.gin else self.learned


class SetAttention(nn.Module):
    """The substructure interaction module: self-attention among all fragments."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.query_key_value = Linear(width, 3 * width)
        self.feed_forward = Linear(width, width)
        self.attention_norm, self.output_norm = nn.LayerNorm(width), nn.LayerNorm(width)

    def forward(self, fragments: Tensor) -> Tensor:
        by_head = self.query_key_value(fragments).view(1, len(fragments), 3, _HEADS, -1)
        query, key, value = by_head.permute(2, 0, 3, 1, 4)
        attended = query + functional.scaled_dot_product_attention(query, key, value)
        fragments = self.attention_norm(attended[0].transpose(0, 1).flatten(1))
        return self.output_norm(fragments + self.feed_forward(fragments).relu())


class MoleRec(Recommender):
    config: MoleRecConfig
    needs = ("interactions", "molecules")
    cost = 12.0
    untuned = {"width": 256, "lr": 1e-3}
    space = {
        "lr": (5e-4, 1e-3, 3e-3, 1e-2),
        "dropout": (0.0, 0.1, 0.3, 0.5),
        "fragment_table": (False, True),
        "width": (32, 64, 128),
        "layers": (2, 4),
        "margin_weight": (0.0, 0.05),
        "batch_size": (64, 128),
        "ddi_target": (0.06, 0.08),
    }
    members: Tensor
    is_member: Tensor

    def __init__(self, config: MoleRecConfig, schema: Schema) -> None:
        super().__init__(config, schema)
        formulary, width = Formulary.of(schema, config.molecules_per_drug), config.width
        has_fragment = formulary.has_fragment
        encoded = [] if config.fragment_table else formulary.fragments
        self.query = PatientQuery(schema, config)
        self.relevance = nn.Sequential(Linear(width, has_fragment.shape[1]), nn.Sigmoid())
        self.molecules = Structures(formulary.molecules, formulary.stand_ins, config)
        self.mean_of_molecules = SparseMap(formulary.mean_of_molecules)
        self.fragments = Structures(encoded, has_fragment.shape[1] - len(encoded), config)
        self.interaction = SetAttention(width)
        self.drug_query, self.fragment_key = Linear(width, width), Linear(width, width)
        self.hidden, self.score = Linear(width, width // 2), Linear(width // 2, 1)
        for layer in (self.hidden, self.score):
            nn.init.kaiming_uniform_(layer.weight, nonlinearity="relu")
        # (labels, most fragments): each drug's own fragments first, then padding.
        members = np.argsort(~has_fragment, axis=1, kind="stable")[:, : has_fragment.sum(axis=1).max()]
        is_member = np.take_along_axis(has_fragment, members, axis=1)
        self.register_buffer("members", torch.tensor(members), persistent=False)
        self.register_buffer("is_member", torch.tensor(is_member), persistent=False)

    def start_from(self, logits: Tensor) -> None:
        """All drugs share one scorer, and so one bias."""
        self.score.bias.copy_(logits.sigmoid().mean().logit())

    def _of_members(self, fragments: Tensor) -> Tensor:
        """(fragments, n) to (labels, most fragments, n)."""
        return fragments.index_select(0, self.members.flatten()).unflatten(0, self.members.shape)

    def encode_drugs(self) -> Tensor:
        """Each drug's fragments times its attention to them, (labels, most fragments, width / 2).

        The scorer's first layer is linear, so it is applied here, before any patient's relevance.
        """
        fragments = self.interaction(self.fragments())
        drugs = self.mean_of_molecules(self.molecules())
        scores = linear(self.drug_query(drugs), self.fragment_key(fragments)) * drugs.shape[1] ** -0.5
        attention = scores.gather(1, self.members).where(self.is_member, -torch.inf).softmax(dim=1)
        return attention.unsqueeze(-1) * self._of_members(linear(fragments, self.hidden.weight))

    def match(self, batch: DrugBatch, drugs: Tensor) -> Tensor:
        relevance = self._of_members(self.relevance(self.query.latest(batch)).T.contiguous())
        hidden = torch.baddbmm(self.hidden.bias, relevance.mT, drugs).relu_()  # (labels, examples, width / 2)
        return self.score(hidden).squeeze(-1).T

    def accuracy_share(self, rate: Tensor) -> Tensor:
        return (self.config.steepness * (1 - rate / self.config.ddi_target)).exp().clamp(max=1)
