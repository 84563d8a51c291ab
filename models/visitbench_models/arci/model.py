"""ARCI (Hadizadeh Moghaddam et al., "Contrastive Learning on Medical Intents for Sequential Prescription
Recommendation", CIKM 2024).

Where the paper and its authors' code differ:
- As in the code: the cross-visit queries come from Ê of the visit before, so that all earlier visits
  propagate; it has two value matrices; BCE is a mean over drugs; M_P multiplies; d rounds down to a
  multiple of J.
- As in the paper: two GRUs, τ = 0.05, and no DDI loss unless `ddi_weight` asks for the code's.
- Padding takes no part in attention or sums, so scores do not depend on batch mates or the order of drugs.
"""

from typing import Self

import numpy as np
import torch
from pydantic import Field, model_validator
from torch import Tensor, nn
from torch.nn import functional

from visitbench.core.errors import InputError
from visitbench.core.examples import Examples
from visitbench.core.explanation import TemporalPaths
from visitbench.core.model import Space, without
from visitbench.core.schema import Schema
from visitbench.layers.kernels import Dropout, Linear
from visitbench.layers.losses import Interactions, bce, hinge
from visitbench.layers.retain import VisitAttention
from visitbench.training.drugs import DrugBatch, DrugNetwork
from visitbench.training.network import NetworkConfig
from visitbench_models.arci.paths import PathEncoder, Paths

_EXAMPLES_IN_FIGURE = 300
_DDI_THRESHOLD, _DDI_TARGET = 0.3, 0.04


class ArciConfig(NetworkConfig, frozen=True):
    width: int = Field(256, ge=1)
    clip: float = Field(1.0, ge=0)
    heads: int = Field(4, ge=1)
    """J, which is also the number of intents."""
    intents: bool = True
    contrast_weight: float = Field(0.2, ge=0)
    """γ."""
    hinge_weight: float = Field(0.05, ge=0)
    """λ."""
    bce_weight: float = Field(1.0, ge=0)
    temperature: float = Field(0.05, gt=0)
    """τ."""
    ddi_weight: float = Field(0.0, ge=0)
    """The authors' code uses 0.05."""
    dropout: float = Field(0.01, ge=0, lt=1)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.heads > self.width:
            raise ValueError(f"width {self.width} is too small for {self.heads} heads")
        if self.contrast_weight and not self.intents:
            raise ValueError("the contrastive loss needs intents: set contrast_weight=0")
        if not (self.bce_weight or self.hinge_weight):
            raise ValueError("bce_weight and hinge_weight cannot both be 0: nothing would read the targets")
        return self


def contrastive_loss(contrasted: Tensor, temperature: float) -> Tensor:
    """Eqs. 13-15, from Z_I, Z_O and Ẑ_O as (examples, 3, J, h)."""
    unit, heads = functional.normalize(contrasted, dim=-1), contrasted.shape[2]
    similarity = (unit[:, :1] / temperature) @ unit.mT  # (examples, 3, anchor intent, J)
    to_intents, to_heads = similarity.split([1, 2], dim=1)
    itself = torch.eye(heads, dtype=torch.bool, device=unit.device)
    rivals = torch.cat([to_heads, to_intents.masked_fill(itself, -torch.inf).expand_as(to_heads)], dim=-1)
    return -rivals.log_softmax(dim=-1).diagonal(dim1=2, dim2=3).sum() / len(unit)


class Arci(DrugNetwork):
    config: ArciConfig
    needs = ("drugs_in_every_visit",)
    cost = 2.0
    space = {
        "lr": (3e-4, 1e-3, 3e-3),
        "contrast_weight": (0.01, 0.05, 0.1, 0.2, 0.4),
        "heads": (2, 4, 6, 8),
        "hinge_weight": (0.01, 0.05, 0.1),
        "dropout": (0.01, 0.2, 0.5),
        "width": (64, 128, 256),
        "temperature": (0.05, 0.1),
        "batch_size": (64, 128),
    }

    @classmethod
    def searched(cls, config: ArciConfig, schema: Schema) -> Space:
        return without(cls.space, [] if config.contrast_weight else ["temperature"])

    def __init__(self, config: ArciConfig, schema: Schema) -> None:
        super().__init__(config, schema)
        if config.ddi_weight and not schema.has("interactions"):
            raise InputError("ARCI's ddi_weight needs drug interactions, which this cohort does not have.")
        head_width = config.width // config.heads
        width = head_width * config.heads
        self.paths = PathEncoder(len(schema.drugs), width, config.heads)
        self.path_attention = VisitAttention(width)
        if config.intents:
            self.intent = Linear(width, width)  # Eq. 9's J layers, side by side
            self.intent_attention = VisitAttention(width)
            self.contrast = Linear(schema.max_history * head_width, head_width)
        if config.ddi_weight:
            self.interactions = Interactions(schema)
        self.dropout = Dropout(config.dropout)
        self.output = nn.Sequential(
            Linear((1 + config.intents) * width, width), Linear(width, len(schema.labels))
        )

    def _encode(self, batch: DrugBatch) -> tuple[Paths, Tensor | None]:
        paths = self.paths(batch)
        return paths, self.intent(paths.embedded) if self.config.intents else None

    def _logits(self, batch: DrugBatch, paths: Paths, intents: Tensor | None) -> Tensor:
        def pool(attention: VisitAttention, visits: Tensor) -> Tensor:
            visits = self.dropout(visits)
            return batch.packing.total(attention(visits, batch.packing) * visits)

        pooled = [pool(self.path_attention, paths.merged.flatten(1))]  # Eqs. 16-19
        if intents is not None:
            pooled.append(pool(self.intent_attention, intents))  # Eqs. 20-23
        return self.output(torch.cat(pooled, dim=1))  # Eq. 24

    def _contrasted(self, batch: DrugBatch, paths: Paths, intents: Tensor) -> Tensor:
        """Eqs. 10-12, (examples, 3, J, h). Each time step meets its own columns of W_CL."""
        visits = torch.stack([intents.view_as(paths.merged), paths.visit_level, paths.cross_visit], dim=1)
        blocks = self.contrast.weight.chunk(self.schema.max_history, dim=1)
        terms = [step @ block.T for step, block in zip(visits.split(batch.sizes), blocks, strict=False)]
        return batch.packing.total(torch.cat(terms).flatten(1)).view_as(terms[0]) + self.contrast.bias

    def forward(self, batch: DrugBatch) -> Tensor:
        return self._logits(batch, *self._encode(batch))

    def loss(self, batch: DrugBatch, targets: Tensor) -> Tensor:
        """Eqs. 25-27."""
        config, (paths, intents) = self.config, self._encode(batch)
        logits = self._logits(batch, paths, intents)
        probabilities = logits.sigmoid()
        loss = config.bce_weight * bce(logits, targets) + config.hinge_weight * hinge(probabilities, targets)
        if intents is not None and config.contrast_weight:
            contrasted = self._contrasted(batch, paths, intents)
            loss = loss + config.contrast_weight * contrastive_loss(contrasted, config.temperature)
        if config.ddi_weight:
            # The authors' code sums this term over the batch.
            weight = config.ddi_weight * config.batch_size / targets.shape[1] ** 2
            unsafe = self.interactions.pooled_rate(probabilities, _DDI_THRESHOLD) > _DDI_TARGET
            loss = loss + weight * self.interactions.penalty(probabilities) * unsafe
        return loss.mean()

    @torch.no_grad()
    def arrays(self, examples: Examples) -> dict[str, np.ndarray]:
        """For Figure 4: Z_I and the cross-visit heads Ẑ_O, each (examples, J, h)."""
        self.eval()
        rows = np.linspace(0, len(examples) - 1, min(len(examples), _EXAMPLES_IN_FIGURE)).astype(np.int64)
        batch = self.batcher(examples).batch(rows)
        paths, intents = self._encode(batch)
        if intents is None:
            return {}
        contrasted = self._contrasted(batch, paths, intents)[batch.rows.argsort()].half().cpu().numpy()
        return {"heads": contrasted[:, 2], "intents": contrasted[:, 0]}

    @torch.no_grad()
    def explain(self, examples: Examples) -> TemporalPaths:
        self.eval()
        batch = self.batcher(examples).batch(np.array([0]))
        paths = self.paths(batch)
        return TemporalPaths(
            visits=[
                [self.schema.drugs[drug] for drug in examples.drugs[visit]] for visit in examples.history[0]
            ],
            attention=[step[0].cpu().numpy() for step in paths.attention],
            visit_weights=self.path_attention(paths.merged.flatten(1), batch.packing)[:, 0].cpu().numpy(),
        )
