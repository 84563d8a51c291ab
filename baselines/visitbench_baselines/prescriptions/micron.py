"""MICRON (Yang et al., "Change Matters: Medication Change Prediction with Recurrent Residual Networks",
IJCAI 2021).

Departures: without a visit's own codes, a health vector predicts the next visit's drugs; the losses have
fixed weights, and the accuracy loss is on the accumulated vector, since the reconstruction alone does not
make residuals add up; the previous set is edited only where targets may repeat it, since new drugs have
nothing in common with it.
"""

from typing import Self

import numpy as np
import torch
from pydantic import Field, model_validator
from torch import Tensor, nn

from visitbench.core.model import Space, without
from visitbench.core.schema import Schema
from visitbench.layers.kernels import Linear
from visitbench.layers.losses import Interactions
from visitbench.training.drugs import DrugBatch
from visitbench_baselines.prescriptions.safety import DrugRecommender, SafetyConfig, accuracy_loss
from visitbench_baselines.prescriptions.visits import two_streams

_EARLIER_SHARE = 0.25
"""Of the accuracy loss, for the earlier of two consecutive visits."""


class MicronConfig(SafetyConfig, frozen=True):
    lr: float = Field(1e-3, gt=0)
    ddi_target: float = Field(0.08, gt=0, le=1)
    weight_decay: float = Field(1e-5, ge=0)
    reconstruction_weight: float = Field(1.0, ge=0)
    accumulate: bool = True
    """Otherwise, predict from the latest visit's health alone."""
    add_above: float = Field(0.8, ge=0, le=1)
    remove_below: float = Field(0.2, ge=0, le=1)

    @model_validator(mode="after")
    def _thresholds_in_order(self) -> Self:
        if self.remove_below > self.add_above:
            raise ValueError("remove_below cannot exceed add_above")
        return self


class Micron(DrugRecommender):
    config: MicronConfig
    needs = ("drug_labels", "interactions")
    space = {
        "lr": (2e-4, 5e-4, 1e-3, 2e-3),
        "accumulate": (False, True),
        "reconstruction_weight": (0.1, 1.0, 10.0),
        "dropout": (0.0, 0.2, 0.5),
        "width": (64, 128, 256),
        "margin_weight": (0.0, 0.05),
        "batch_size": (32, 64, 128),
        "add_above": (0.5, 0.8),
        "remove_below": (0.2, 0.5),
    }

    @classmethod
    def searched(cls, config: MicronConfig, schema: Schema) -> Space:
        inert = [] if schema.repeats else ["add_above", "remove_below"]
        if schema.max_history == 1:
            inert += ["accumulate", "reconstruction_weight"]
        return without(cls.space, inert)

    def __init__(self, config: MicronConfig, schema: Schema) -> None:
        super().__init__(config, schema)
        width = config.width
        self.embedding = two_streams(schema, width, config.dropout)
        self.health = Linear(2 * width, width)
        self.prescription = nn.Sequential(
            Linear(width, 4 * width), nn.ReLU(inplace=True), Linear(4 * width, len(schema.labels))
        )
        self.interactions = Interactions(schema)

    def start_from(self, logits: Tensor) -> None:
        self.prescription[-1].get_parameter("bias").copy_(logits)

    def optimizer(self) -> torch.optim.Optimizer:
        config = self.config
        return torch.optim.RMSprop(
            self.parameters(), config.lr, weight_decay=config.weight_decay, foreach=True
        )

    def _health(self, batch: DrugBatch) -> tuple[Tensor, Tensor]:
        """h of every visit, and the residual h_t − h_{t−1} of every visit but the first."""
        health = self.health(self.embedding(batch))
        return health, health[batch.sizes[0] :] - batch.packing.before(health)

    def forward(self, batch: DrugBatch) -> Tensor:
        """The first visit's medication vector, moved by each later residual."""
        health, residual = self._health(batch)
        if not self.config.accumulate:
            return self.prescription(batch.last(health))
        return batch.packing.total(self.prescription(torch.cat([health[: batch.sizes[0]], residual])))

    def _previous_drugs(self, batch: DrugBatch) -> Tensor:
        """(examples, labels): those of the visit before the one to predict."""
        if not self.schema.reads_own:
            return self.as_labels(batch.last(batch.visits))
        # An example's own visit shows no drugs, so it serves for a first visit.
        packing, histories = batch.packing, np.arange(len(batch.rows))
        return self.as_labels(
            packing.take(batch.visits, packing.places[histories, (packing.real.sum(axis=1) - 2).clip(min=0)])
        )

    def probabilities(self, batch: DrugBatch) -> Tensor:
        """With repeats, the edited set scores above 0.5 and the rest below, each in the network's order."""
        probabilities = super().probabilities(batch)
        if not self.schema.repeats:
            return probabilities
        kept = (self._previous_drugs(batch) > 0) & (probabilities > self.config.remove_below)
        return (probabilities + (kept | (probabilities >= self.config.add_above))) / 2

    def loss(self, batch: DrugBatch, targets: Tensor) -> Tensor:
        config = self.config
        packing = batch.packing
        health, residual = self._health(batch)
        logits, changes = self.prescription(torch.cat([health, residual])).split([len(health), len(residual)])
        moves = torch.cat([logits[: batch.sizes[0]], changes])
        latest = packing.total(moves) if config.accumulate else batch.last(logits)
        loss = accuracy_loss(latest, targets, config.margin_weight)
        total = loss.sum()
        if len(residual):
            longer, before = batch.sizes[1], packing.before(logits)
            # The visit before the latest is trained on the drugs that it would predict, which are an input.
            followed = self._previous_drugs(batch)[:longer]
            earlier = packing.take(before, packing.ends[:longer] - batch.sizes[0])
            earlier_loss = accuracy_loss(earlier, followed, config.margin_weight)
            total = total + _EARLIER_SHARE * (earlier_loss - loss[:longer]).sum()
            error = logits[batch.sizes[0] :].sigmoid() - (before + changes).sigmoid()
            total = total + config.reconstruction_weight * error.square().mean(dim=1).sum()
        probabilities = latest.sigmoid()
        unsafe = self.interactions.rate(probabilities) > config.ddi_target
        total = total + config.ddi_weight * (self.interactions.penalty(probabilities) * unsafe).sum()
        return total / len(targets)
