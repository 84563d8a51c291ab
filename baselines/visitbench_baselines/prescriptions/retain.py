"""RETAIN (Choi et al., "RETAIN: An Interpretable Predictive Model for Healthcare using Reverse Time
Attention Mechanism", NeurIPS 2016). It is trained with Adam, as the other networks are.
"""

import numpy as np
import torch
from torch import Tensor, nn

from visitbench.core.examples import Examples
from visitbench.core.explanation import Contributions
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

    @torch.no_grad()
    def explain(self, examples: Examples) -> Contributions:
        """The paper's Eq. 5, for the label with the highest score of those that can be predicted."""
        self.eval()
        batch, head = self.batcher(examples).batch(np.array([0])), self.output[-1]
        logits, visits = self(batch)[0], self.embedding(batch)
        if not self.schema.repeats:
            logits[examples.seen[0].tolist()] = -torch.inf
        label = int(logits.argmax())
        alpha, beta = self.attention.weights(visits, batch.packing)
        found = []
        for visit, vector, gate in zip(
            examples.history[0], visits, alpha * beta * head.get_parameter("weight")[label], strict=True
        ):
            own = {
                self.schema.streams[stream][code]: float(self.embedding.vectors(stream)[code] @ gate)
                for stream, codes in examples.codes.items()
                for code in codes[visit]
            }
            if self.schema.attributes:
                own[", ".join(self.schema.attributes)] = float(vector @ gate) - sum(own.values())
            found.append(own)
        base = float(head.get_parameter("bias")[label])
        return Contributions(self.schema.labels[label], base, found, alpha[:, 0].cpu().numpy())
