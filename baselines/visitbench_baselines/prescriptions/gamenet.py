"""GAMENet (Shang et al., "GAMENet: Graph Augmented MEmory Networks for Recommending Medication Combination",
AAAI 2019), with the loss that the SafeDrug authors train it with.

Departures: where a query predicts the next visit, the dynamic memory pairs each earlier query with the drugs
of the visit after it; with one visit that memory is empty and reads as zeros.
"""

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn

from visitbench.core.examples import Examples
from visitbench.core.schema import Schema
from visitbench.layers.kernels import Dropout, Linear
from visitbench.layers.packing import Packing
from visitbench.training.drugs import DrugBatch
from visitbench.training.features import multi_hot
from visitbench_baselines.prescriptions.baseline import rectified
from visitbench_baselines.prescriptions.safety import Recommender, SafetyConfig
from visitbench_baselines.prescriptions.visits import PatientQuery


class GameNetConfig(SafetyConfig, frozen=True):
    margin_weight: float = Field(0.1, ge=0, le=1)
    temperature: float = Field(0.5, gt=0)
    """How readily an unsafe prediction is trained on the DDI loss, in the first epoch."""
    cooling: float = Field(0.85, gt=0, le=1)


def _normalised(adjacency: Tensor) -> Tensor:
    """With self-loops, and rows that sum to 1."""
    looped = adjacency.clone().fill_diagonal_(1)
    return looped / looped.sum(dim=1, keepdim=True)


class Gcn(nn.Module):
    """Two graph convolutions over one-hot drugs: (labels, width)."""

    graph: Tensor

    def __init__(self, adjacency: Tensor, config: GameNetConfig) -> None:
        super().__init__()
        self.register_buffer("graph", _normalised(adjacency))
        self.first = nn.Sequential(
            Linear(len(adjacency), config.width), nn.ReLU(inplace=True), Dropout(config.dropout)
        )
        self.second = Linear(config.width, config.width)
        for layer in (self.first[0], self.second):
            nn.init.uniform_(layer.get_parameter("weight"), -(config.width**-0.5), config.width**-0.5)

    def forward(self) -> Tensor:
        return self.second(self.graph @ self.first(self.graph))


class GameNet(Recommender):
    config: GameNetConfig
    needs = ("drug_labels", "interactions")
    space = {
        "lr": (5e-4, 1e-3, 3e-3, 1e-2),
        "dropout": (0.0, 0.1, 0.3, 0.5),
        "width": (64, 128, 256),
        "margin_weight": (0.0, 0.02, 0.1),
        "batch_size": (32, 64, 128),
        "ddi_target": (0.06, 0.08),
    }

    def __init__(self, config: GameNetConfig, schema: Schema) -> None:
        super().__init__(config, schema)
        width = config.width
        self.query = PatientQuery(schema, config)
        self.ehr_gcn = Gcn(torch.zeros_like(self.interactions.matrix), config)
        self.ddi_gcn = Gcn(self.interactions.matrix, config)
        self.ddi_share = nn.Parameter(torch.empty(()).uniform_(-0.1, 0.1))
        self.output = rectified(3 * width, 2 * width) + rectified(2 * width, len(schema.labels))

    def prepare(self, train: Examples) -> None:
        """Join the drugs that any visit of a training patient has together."""
        super().prepare(train)
        assert train.targets is not None
        inputs = multi_hot(train.drugs, len(self.schema.drugs))[:, self.schema.drug_of_label]
        targets = multi_hot(train.targets, len(self.schema.labels))
        together = (inputs.T @ inputs + targets.T @ targets).toarray() > 0
        self.ehr_gcn.graph.copy_(_normalised(torch.from_numpy(together.astype(np.float32))))

    def encode_drugs(self) -> Tensor:
        """The memory bank, (labels, width)."""
        return self.ehr_gcn() - self.ddi_share * self.ddi_gcn()

    def _recall(self, batch: DrugBatch, queries: Tensor, latest: Tensor) -> Tensor:
        """The dynamic memory's read: earlier drug sets, weighted by attention, (examples, labels)."""
        recalled = latest.new_zeros(len(latest), len(self.schema.labels))
        if len(batch.sizes) > 1:
            memory = Packing(batch.sizes[1:], latest.device)
            given = (
                batch.packing.before(batch.visits)
                if self.schema.reads_own
                else batch.visits[batch.sizes[0] :]
            )
            keys, values = batch.packing.before(queries), self.as_labels(given)
            weights = memory.softmax((keys * latest.index_select(0, memory.owners)).sum(dim=1, keepdim=True))
            recalled = recalled.index_add(0, memory.owners, weights * values)
        return recalled

    def match(self, batch: DrugBatch, drugs: Tensor) -> Tensor:
        queries = self.query(batch)
        latest = batch.last(queries)
        from_bank = (latest @ drugs.T).softmax(dim=1) @ drugs
        from_history = self._recall(batch, queries, latest) @ drugs
        return self.output(torch.cat([latest, from_bank, from_history], dim=1))

    def accuracy_share(self, rate: Tensor) -> Tensor:
        """Simulated annealing: above the target, the DDI loss takes over by a chance that cools."""
        config = self.config
        chance = ((config.ddi_target - rate) / (config.temperature * config.cooling**self.epoch)).exp()
        return ((rate <= config.ddi_target) | (torch.rand_like(rate) >= chance)).to(rate.dtype)
