"""RETAIN (Choi et al., "RETAIN: An Interpretable Predictive Model for Healthcare using Reverse Time
Attention Mechanism", NeurIPS 2016). It is trained with Adam, as the other networks are.
"""

from torch import Tensor, nn

from visitbench.core.names import ATTRIBUTES, CODES
from visitbench.core.schema import Schema
from visitbench.layers.kernels import Dropout, Linear
from visitbench.layers.retain import RetainAttention
from visitbench.training.drugs import DrugBatch
from visitbench_baselines.prescriptions.baseline import Baseline, BaselineConfig
from visitbench_baselines.prescriptions.visits import VisitEmbedding


class Retain(Baseline):
    config: BaselineConfig
    objectives = ("sets", "labels", "binary")
    reads = (*CODES, ATTRIBUTES)
    space = {
        "lr": (3e-4, 1e-3, 3e-3, 1e-2),
        "dropout": (0.0, 0.1, 0.3, 0.5, 0.7),
        "width": (32, 64, 128, 256),
        "batch_size": (32, 64, 128),
    }

    def __init__(self, config: BaselineConfig, schema: Schema) -> None:
        super().__init__(config, schema)
        self.embedding = VisitEmbedding(schema, config.width, config.dropout)
        self.attention = RetainAttention(config.width)
        self.output = nn.Sequential(Dropout(config.dropout), Linear(config.width, len(schema.labels)))

    def forward(self, batch: DrugBatch) -> Tensor:
        return self.output(self.attention.packed(self.embedding(batch), batch.packing))
