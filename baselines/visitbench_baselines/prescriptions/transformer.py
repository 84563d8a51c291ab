"""A Transformer encoder over visits (Vaswani et al., "Attention Is All You Need", NeurIPS 2017).

Its layers normalise first and use GELU, as in the ARCI paper's comparison. Positions are learned and count
back from the latest visit, whose state is the one read.
"""

from typing import Self

import numpy as np
import torch
from pydantic import Field, model_validator
from torch import Tensor, nn

from visitbench.core.model import Space, without
from visitbench.core.names import ATTRIBUTES, CODES
from visitbench.core.schema import Schema
from visitbench.layers.kernels import Dropout, Linear
from visitbench.layers.packing import Packing
from visitbench.training.drugs import DrugBatch
from visitbench_baselines.prescriptions.baseline import Baseline, BaselineConfig
from visitbench_baselines.prescriptions.visits import VisitEmbedding


class TransformerConfig(BaselineConfig, frozen=True):
    layers: int = Field(1, ge=1)
    heads: int = Field(1, ge=1)
    attention_dropout: float = Field(0.1, ge=0, lt=1)

    @model_validator(mode="after")
    def _heads_divide_width(self) -> Self:
        if self.width % self.heads:
            raise ValueError(f"width {self.width} is not divisible by {self.heads} heads")
        return self


class Layer(nn.Module):
    def __init__(self, config: TransformerConfig) -> None:
        super().__init__()
        width, self.heads = config.width, config.heads
        self.norm = nn.LayerNorm(width)
        self.query, self.key_value = Linear(width, width), Linear(width, 2 * width)
        self.attention_dropout = Dropout(config.attention_dropout)
        self.mix = nn.Sequential(Linear(width, width), Dropout(config.dropout))
        self.feed_forward = nn.Sequential(
            nn.LayerNorm(width),
            Linear(width, 4 * width),
            nn.GELU(),
            Linear(4 * width, width),
            Dropout(config.dropout),
        )

    def forward(self, visits: Tensor, packing: Packing, wanted: np.ndarray) -> Tensor:
        """(visits, width) to the new states of the `wanted` visits."""
        normed, histories = self.norm(visits), packing.cells[1][wanted]
        query = self.query(packing.take(normed, wanted)).view(len(wanted), 1, self.heads, -1)
        pairs = packing.take(self.key_value(normed), packing.places[histories])
        key, value = pairs.unflatten(2, (2, self.heads, -1)).unbind(2)  # (wanted, steps, heads, head width)
        scores = (query * key).sum(dim=-1) * query.shape[-1] ** -0.5
        weights = scores.where(packing.take(packing.mask, histories).unsqueeze(-1), -torch.inf).softmax(dim=1)
        attended = (self.attention_dropout(weights).unsqueeze(-1) * value).sum(dim=1)
        states = packing.take(visits, wanted) + self.mix(attended.flatten(1))
        return states + self.feed_forward(states)


class Transformer(Baseline):
    config: TransformerConfig
    objectives = ("sets", "labels", "binary")
    reads = (*CODES, ATTRIBUTES)
    space = {
        "lr": (3e-4, 1e-3, 3e-3),
        "dropout": (0.0, 0.1, 0.3, 0.5),
        "width": (32, 64, 128, 256),
        "heads": (1, 2, 4, 8),
        "layers": (1, 2, 3),
        "batch_size": (32, 64, 128),
    }

    @classmethod
    def searched(cls, config: TransformerConfig, schema: Schema) -> Space:
        return without(cls.space, ["heads"] if schema.max_history == 1 else [])

    def __init__(self, config: TransformerConfig, schema: Schema) -> None:
        super().__init__(config, schema)
        self.embedding = VisitEmbedding(schema, config.width, dropout=0.0)
        self.positions = nn.Parameter(0.1 * torch.randn(schema.max_history, config.width))
        self.layers = nn.ModuleList(Layer(config) for _ in range(config.layers))
        self.output = nn.Sequential(nn.LayerNorm(config.width), Linear(config.width, len(schema.labels)))

    def forward(self, batch: DrugBatch) -> Tensor:
        packing = batch.packing
        states = self.embedding(batch) + packing.take(self.positions, packing.remaining)
        *inner, final = self.layers
        for layer in inner:
            states = layer(states, packing, np.arange(len(states)))
        return self.output(final(states, packing, packing.ends))
