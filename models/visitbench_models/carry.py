"""Carry: a wide, shallow network in which each label carries its own past.

A patient is a bag of codes, so there is no sequence model. Several heads of one hidden layer train side by
side. Their probabilities are averaged, and so are their weights over the course of training.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from pydantic import Field
from scipy import sparse
from torch import Tensor, nn
from torch.nn import functional

from visitbench.core.examples import Examples
from visitbench.core.model import Space, without
from visitbench.core.names import ATTRIBUTES, CODES
from visitbench.core.schema import Schema
from visitbench.layers.kernels import Dropout
from visitbench.layers.losses import base_rate_logits
from visitbench.layers.transfer import to_device
from visitbench.training.config import NetworkConfig
from visitbench.training.features import label_past, latest_visit, summed_visits
from visitbench.training.network import Network

_KNOTS = 8
_USUAL_CODES = 10
_MATRICES = ("embedding", "output")


class CarryConfig(NetworkConfig, frozen=True):
    lr: float = Field(3e-3, gt=0)
    batch_size: int = Field(256, ge=1)
    width: int = Field(256, ge=1)
    """Of each head."""
    heads: int = Field(2, ge=1)
    dropout: float = Field(0.3, ge=0, lt=1)
    weight_decay: float = Field(0.5, ge=0)
    averaging: float = Field(0.99, ge=0, lt=1)
    """The share of the averaged weights that each step keeps; 0 predicts with the latest."""
    ranking: float = Field(2.0, ge=0)
    """Where targets are new, the weight of a softmax loss in which every example counts the same."""
    own_past: bool = True
    """Where labels repeat, add each one's own past to its logit."""


@dataclass(frozen=True)
class Bags:
    """Each example's features, as `embedding_bag` takes them, and each label's past."""

    rows: Tensor
    features: Tensor
    starts: Tensor
    amounts: Tensor
    past: Tensor
    """(examples, 3, labels), as `label_past` has it."""


@dataclass(frozen=True)
class BagBatcher:
    features: sparse.csr_array
    past: sparse.csr_array
    device: torch.device

    def __len__(self) -> int:
        return self.features.shape[0]

    def in_order(self, batch_size: int) -> list[np.ndarray]:
        return np.array_split(np.arange(len(self)), len(self) // 512 + 1)

    def batch(self, units: np.ndarray) -> Bags:
        bags = self.features[units]
        past = self.past[units].toarray().reshape(len(units), 3, -1)
        parts = units, bags.indices.astype(np.int64), bags.indptr[:-1].astype(np.int64), bags.data, past
        return Bags(*(to_device(part, self.device) for part in parts))


def _numbers(examples: Examples) -> list[np.ndarray]:
    """The numeric attributes, the time between the last two visits, and counts of visits and codes."""
    history, times = examples.history, examples.times
    before_last = history.values[np.maximum(history.offsets[1:] - 2, history.offsets[:-1])]
    own = [values for name, values in examples.attributes.items() if examples.schema.attributes[name] is None]
    counts = [latest_visit(examples, stream).sum(axis=1) for stream in examples.codes]
    return [*own, times[history.last] - times[before_last], history.lengths, examples.seen.lengths, *counts]


def _between(places: np.ndarray, count: int) -> np.ndarray:
    """(examples, count + 1): each place shared between its two nearest columns, or the last if missing."""
    shares = np.maximum(0, 1 - np.abs(places[:, None] - np.arange(count)))
    return np.column_stack([np.nan_to_num(shares), np.isnan(places)])


def _ranks(schema: Schema) -> bool:
    return schema.objective == "sets" and not schema.repeats


class Carry(Network):
    config: CarryConfig
    objectives = ("sets", "labels", "binary")
    reads = (*CODES, ATTRIBUTES)
    cost = 0.3
    space = {
        "lr": (1e-3, 3e-3, 1e-2),
        "weight_decay": (0.1, 0.5, 1.0),
        "dropout": (0.1, 0.3, 0.5),
        "ranking": (0.0, 2.0, 6.0),
        "width": (128, 256, 512),
    }
    knots: Tensor
    steps: Tensor

    def __init__(self, config: CarryConfig, schema: Schema) -> None:
        super().__init__(config, schema)
        labels, heads, width = len(schema.labels), config.heads, config.width
        self.carries = schema.repeats and config.own_past
        numbers = 3 + len(schema.streams) + sum(kinds is None for kinds in schema.attributes.values())
        features = 2 * sum(map(len, schema.streams.values())) + labels + numbers * (_KNOTS + 1)
        features += sum(len(kinds) + 1 for kinds in schema.attributes.values() if kinds is not None)
        start = {
            "embedding": 0.03 * torch.randn(features, heads * width),
            "output": 0.1 * width**-0.5 * torch.randn(heads, width, 2 * labels if self.carries else labels),
            "bias": torch.zeros(heads, 1, labels),
        }
        if self.carries:
            start |= {"shared_past": torch.tensor([[2.0], [1.0], [1.0]]), "own_past": torch.zeros(3, labels)}
        self.weights = nn.ParameterDict(start)
        self.averages = nn.ParameterDict({name: value.clone() for name, value in start.items()})
        self.averages.requires_grad_(False)
        self.dropout = Dropout(config.dropout)
        self.register_buffer("knots", torch.zeros(numbers, _KNOTS, dtype=torch.float64))
        self.register_buffer("steps", torch.zeros(()))

    def prepare(self, train: Examples) -> None:
        """A number is read by where it lies among quantiles of the training examples."""
        for knots, values in zip(self.knots, _numbers(train), strict=True):
            known = values[~np.isnan(values)]
            knots.copy_(
                torch.from_numpy(np.quantile(known if len(known) else [0], np.linspace(0, 1, _KNOTS)))
            )
        self.weights["bias"].data.copy_(base_rate_logits(train))

    def batcher(self, examples: Examples) -> BagBatcher:
        past = label_past(examples)
        codes = [summed_visits(examples, stream, examples.history) > 0 for stream in examples.codes]
        codes += [latest_visit(examples, stream) for stream in examples.codes]
        bags = sparse.hstack([*codes, past[2]], format="csr", dtype=np.float32)
        # A long record would otherwise drown its attributes, and saturate the hidden units.
        blocks = [sparse.diags_array(np.maximum(bags.sum(axis=1) / _USUAL_CODES, 0.3) ** -0.5) @ bags]
        for values, knots in zip(_numbers(examples), map(np.unique, self.knots.cpu().numpy()), strict=True):
            places = np.interp(values, knots, np.arange(len(knots)))
            blocks.append(_between(np.where(np.isnan(values), np.nan, places), _KNOTS))
        for name, kinds in self.schema.attributes.items():
            if kinds is not None:
                blocks.append(_between(examples.attributes[name], len(kinds)))
        features = sparse.hstack(list(map(sparse.csr_array, blocks)), format="csr", dtype=np.float32)
        return BagBatcher(features.sorted_indices(), sparse.hstack(past, "csr", np.float32), self.device)

    def forward(self, batch: Bags) -> Tensor:
        """(heads, examples, labels)"""
        weights = self.weights if self.training else self.averages
        labels = len(self.schema.labels)
        summed = functional.embedding_bag(
            batch.features, weights["embedding"], batch.starts, mode="sum", per_sample_weights=batch.amounts
        )
        hidden = self.dropout(functional.gelu(summed)).unflatten(1, (self.config.heads, -1))
        outputs = hidden.transpose(0, 1) @ weights["output"]
        logits = outputs[..., :labels] + weights["bias"]
        if not self.carries:
            return logits
        # The second half of the outputs says whether each label of the latest visit goes on.
        own = (batch.past * (weights["shared_past"] + weights["own_past"])).sum(dim=1)
        return logits + own + outputs[..., labels:] * batch.past[:, 0]

    def possible(self, batch: Bags) -> Tensor:
        """(examples, labels): 0 for a label that cannot be new."""
        return torch.ones_like(batch.past[:, 2]) if self.schema.repeats else 1 - batch.past[:, 2]

    def loss(self, batch: Bags, targets: Tensor) -> Tensor:
        logits, possible = self(batch), self.possible(batch)
        errors = functional.binary_cross_entropy_with_logits(
            logits, targets.expand_as(logits), reduction="none"
        )
        losses = (errors * possible).sum(dim=2)
        if _ranks(self.schema):
            shares = targets * possible / targets.sum(dim=1, keepdim=True).clamp(min=1)
            ranked = (logits - 30 * (1 - possible)).log_softmax(dim=2)
            losses = losses - self.config.ranking * (shares * ranked).sum(dim=2)
        return losses.mean()

    def probabilities(self, batch: Bags) -> Tensor:
        return self(batch).sigmoid().mean(dim=0) * self.possible(batch)

    def optimizer(self) -> torch.optim.Optimizer:
        groups: list[dict[str, Any]] = [
            {"params": [self.weights[name] for name in _MATRICES], "weight_decay": self.config.weight_decay},
            {"params": [value for name, value in self.weights.items() if name not in _MATRICES]},
        ]
        optimizer = torch.optim.AdamW(groups, self.config.lr, weight_decay=0.0, fused=True)
        optimizer.register_step_post_hook(lambda *_: self.average())
        return optimizer

    @torch.no_grad()
    def average(self) -> None:
        """The first steps are forgotten sooner, so that a short fit does not predict with its start."""
        self.steps += 1
        share = (4 / (self.steps + 3)).clamp(min=1 - self.config.averaging)
        for name, average in self.averages.items():
            average.lerp_(self.weights[name], share)

    @classmethod
    def searched(cls, config: CarryConfig, schema: Schema) -> Space:
        return without(cls.space, [] if _ranks(schema) else ["ranking"])
