"""How the baselines read visits."""

from collections.abc import Collection

import torch
from torch import Tensor, nn

from visitbench.core.names import CODES, DIAGNOSES, DRUGS, PROCEDURES
from visitbench.core.schema import Schema
from visitbench.layers.kernels import Dropout, Linear
from visitbench.layers.recurrent import Gru
from visitbench.training.drugs import DrugBatch
from visitbench.training.features import attribute_width
from visitbench_baselines.prescriptions.baseline import BaselineConfig, rectified

_DENSE_DRUGS = 2000
"""Up to this many, a product with the multi-hot visits is quicker than looking each drug up."""


class VisitEmbedding(nn.Module):
    """The summed embeddings of a visit's codes and its example's attributes: (visits, width)."""

    def __init__(self, schema: Schema, width: int, dropout: float, streams: Collection[str] = CODES) -> None:
        super().__init__()
        sizes = {name: max(1, len(codes)) for name, codes in schema.streams.items() if name in streams}
        dense = DRUGS in sizes and 0 < len(schema.drugs) <= _DENSE_DRUGS
        self.sum = Linear(sizes.pop(DRUGS), width, bias=False) if dense else None
        self.bags = nn.ModuleDict(
            {name: nn.EmbeddingBag(size, width, mode="sum") for name, size in sizes.items()}
        )
        self.attributes = Linear(attribute_width(schema), width, bias=False) if schema.attributes else None
        for weight in self.parameters():
            nn.init.uniform_(weight, -0.5, 0.5)  # A sum of about a dozen has unit variance.
        self.dropout = Dropout(dropout)

    def forward(self, batch: DrugBatch) -> Tensor:
        parts = [bag(*batch.codes(name)) for name, bag in self.bags.items()]
        if self.sum is not None:
            parts.append(self.sum(batch.visits))
        if self.attributes is not None:
            parts.append(self.attributes(batch.attributes).index_select(0, batch.packing.owners))
        return self.dropout(sum(parts[1:], parts[0]))

    def vectors(self, stream: str) -> Tensor:
        """(codes, width)"""
        return (
            self.get_parameter(f"bags.{stream}.weight")
            if stream in self.bags
            else self.get_parameter("sum.weight").T
        )


def reads_own_codes(schema: Schema) -> bool:
    """Whether an example shows its own visit's diagnoses, as MICRON, GAMENet, SafeDrug and MoleRec expect."""
    return DIAGNOSES in (schema.reads_own or ())


class OwnCodes(nn.Module):
    """Diagnoses beside procedures, (visits, 2 × width). Without procedures, both halves embed diagnoses."""

    def __init__(self, schema: Schema, width: int, dropout: float) -> None:
        super().__init__()
        streams = DIAGNOSES, PROCEDURES if PROCEDURES in schema.streams else DIAGNOSES
        self.halves = nn.ModuleList(VisitEmbedding(schema, width, dropout, [stream]) for stream in streams)

    def forward(self, batch: DrugBatch) -> Tensor:
        return torch.cat([half(batch) for half in self.halves], dim=1)


def two_streams(schema: Schema, width: int, dropout: float) -> nn.Module:
    """(visits, 2 × width). Without own codes both halves embed drugs, as in the ARCI paper's comparison."""
    if reads_own_codes(schema):
        return OwnCodes(schema, width, dropout)
    return VisitEmbedding(schema, 2 * width, dropout, [DRUGS])


class PatientQuery(nn.Module):
    """A GRU for each stream, joined into a query after each visit: (visits, width)."""

    def __init__(self, schema: Schema, config: BaselineConfig) -> None:
        super().__init__()
        self.embedding = two_streams(schema, config.width, config.dropout)
        self.first = Gru(config.width, config.width)
        self.second = Gru(config.width, config.width)
        self.query = rectified(2 * config.width, config.width)

    def _states(self, batch: DrugBatch) -> Tensor:
        streams = zip((self.first, self.second), self.embedding(batch).chunk(2, dim=1), strict=True)
        return torch.cat([gru.states(visits, batch.packing) for gru, visits in streams], dim=1)

    def forward(self, batch: DrugBatch) -> Tensor:
        return self.query(self._states(batch))

    def latest(self, batch: DrugBatch) -> Tensor:
        """(examples, width)."""
        return self.query(batch.last(self._states(batch)))
