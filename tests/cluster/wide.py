"""A network that claims to be heavy, and has no dropout, so that workers' shares add up exactly."""

import numpy as np
from torch import distributed, nn

from visitbench.core.model import Footprint
from visitbench.training.drugs import DrugNetwork


class Wide(DrugNetwork):
    def __init__(self, config, schema):
        super().__init__(config, schema)
        self.layers = nn.Sequential(
            nn.Linear(len(schema.drugs), 16), nn.Tanh(), nn.Linear(16, len(schema.labels))
        )
        self.unused = nn.Linear(1, 1)

    def forward(self, batch):
        return self.layers(batch.last(batch.visits))

    def arrays(self, examples):
        return {"workers": np.array(distributed.get_world_size() if distributed.is_initialized() else 1)}

    @classmethod
    def footprint(cls, config):
        return Footprint(heavy=True)
