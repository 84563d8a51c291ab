"""What the loop asks of a network and its batches."""

from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor

from visitbench.core.examples import Examples
from visitbench.core.schema import Schema
from visitbench.training.config import NetworkConfig


class Batch(Protocol):
    @property
    def rows(self) -> Tensor:
        """The example that each row of the logits belongs to."""


class Batcher(Protocol):
    """Examples made ready for a device. A unit is what is shuffled: an example, or a patient."""

    def __len__(self) -> int:
        """The number of units."""

    def batch(self, units: np.ndarray) -> Batch: ...

    def in_order(self, batch_size: int) -> list[np.ndarray]:
        """Every unit once, grouped in whatever way predicts fastest."""


class Trainable(Protocol):
    config: NetworkConfig
    schema: Schema
    device: torch.device
    parts: int
    epoch: int

    def batcher(self, examples: Examples) -> Batcher: ...

    def loss(self, batch: Any, targets: Tensor) -> Tensor: ...

    def probabilities(self, batch: Any) -> Tensor: ...

    def optimizer(self) -> torch.optim.Optimizer: ...

    def train(self, mode: bool = True) -> Any: ...

    def state_dict(self) -> dict[str, Any]: ...

    def load_state_dict(self, state_dict: dict[str, Any]) -> Any: ...
