"""How the baselines read visits.

GAMENet, MICRON, SafeDrug and MoleRec were made for two streams, diagnoses and procedures. As in the ARCI
paper's comparison, both streams get the drug history, each with embeddings of its own.
"""

import torch
from torch import Tensor, nn

from visitbench.training.drugs import DrugBatch
from visitbench.training.kernels import Dropout, Linear
from visitbench.training.recurrent import Gru
from visitbench_baselines.prescriptions.baseline import BaselineConfig, rectified


class VisitEmbedding(nn.Module):
    """The sum of a visit's drug embeddings, then dropout: (visits, width)."""

    def __init__(self, drugs: int, width: int, dropout: float) -> None:
        super().__init__()
        self.sum = Linear(drugs, width, bias=False)
        # A sum of about a dozen has unit variance.
        nn.init.uniform_(self.sum.weight, -0.5, 0.5)
        self.dropout = Dropout(dropout)

    def forward(self, batch: DrugBatch) -> Tensor:
        return self.dropout(self.sum(batch.visits))


class PatientQuery(nn.Module):
    """A GRU for each stream, joined into a query after each visit: (visits, width)."""

    def __init__(self, drugs: int, config: BaselineConfig) -> None:
        super().__init__()
        self.embedding = VisitEmbedding(drugs, 2 * config.width, config.dropout)
        self.first, self.second = Gru(config.width, config.width), Gru(config.width, config.width)
        self.query = rectified(2 * config.width, config.width)

    def _states(self, batch: DrugBatch) -> Tensor:
        streams = zip((self.first, self.second), self.embedding(batch).chunk(2, dim=1), strict=True)
        return torch.cat([gru.states(visits, batch.packing) for gru, visits in streams], dim=1)

    def forward(self, batch: DrugBatch) -> Tensor:
        return self.query(self._states(batch))

    def latest(self, batch: DrugBatch) -> Tensor:
        """(examples, width)."""
        return self.query(batch.last(self._states(batch)))
