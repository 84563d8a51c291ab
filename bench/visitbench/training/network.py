"""A model that supplies batches, logits and a loss, and leaves the rest to the one loop."""

from __future__ import annotations

from abc import abstractmethod
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from visitbench.core.context import Context
from visitbench.core.examples import Examples
from visitbench.core.model import Footprint, Model
from visitbench.layers.memory import tune_memory
from visitbench.training import loop
from visitbench.training.config import NetworkConfig
from visitbench.training.protocols import Batcher


class Network(Model, nn.Module):
    """Define `batcher` and `forward(batch)`, which returns logits, (rows, labels)."""

    config: NetworkConfig
    cost: ClassVar[float] = 1.0
    """The time that it takes to converge, relative to a small recurrent network's."""
    rungs: ClassVar[tuple[int, ...]] = (2, 6)
    device = torch.device("cpu")
    parts = 1
    epoch = 0
    """The epoch being trained, from 0. Schedules must depend on this or on buffers, so that they resume."""

    @abstractmethod
    def batcher(self, examples: Examples) -> Batcher: ...

    def attach(self, context: Context) -> None:
        """Move to the context's device. Both `fit` and `load` begin here."""
        self.context = context
        self.device = torch.device(context.device)
        self.parts = context.parts
        self.to(self.device)
        for parameter in self.parameters():
            # Weights converted from TensorFlow are transposed views, which fused optimizers misread.
            parameter.data = parameter.data.contiguous()
        tune_memory()

    def prepare(self, train: Examples) -> None:
        """Learn what precedes the first epoch, such as a graph. Keep it in buffers, which are saved."""

    def loss(self, batch: Any, targets: Tensor) -> Tensor:
        """A mean over the batch's units. `targets` is (rows, labels), 0 or 1."""
        return nn.functional.binary_cross_entropy_with_logits(self(batch), targets)

    def optimizer(self) -> torch.optim.Optimizer:
        trained = [parameter for parameter in self.parameters() if parameter.requires_grad]
        return torch.optim.Adam(trained, lr=self.config.lr, fused=True)

    def probabilities(self, batch: Any) -> Tensor:
        return self(batch).float().sigmoid()

    def fit(self, train: Examples, valid: Examples, context: Context) -> None:
        self.attach(context)
        self.prepare(train)
        loop.fit(self, train, valid, context)

    def predict(self, examples: Examples) -> np.ndarray:
        return loop.predict(self, self.batcher(examples), len(examples))

    def save(self, folder: Path) -> None:
        # Copies, since safetensors refuses weights that share storage, as a GRU's do under cuDNN.
        state = {name: value.to("cpu", copy=True).contiguous() for name, value in self.state_dict().items()}
        save_file(state, folder / "weights.safetensors")

    def load(self, folder: Path, context: Context) -> None:
        self.attach(context)
        self.load_state_dict(load_file(folder / "weights.safetensors"))

    @classmethod
    def warm_up(cls, config: Any) -> None:
        """A process's first optimizer loads much of torch."""
        torch.optim.Adam([torch.zeros(1, requires_grad=True)]).step()

    @classmethod
    def stored_bytes(cls, config: Any, cohort: Examples) -> int:
        return sum(value.nbytes for value in cls(config, cohort.schema).state_dict().values())

    @classmethod
    def footprint(cls, config: Any) -> Footprint:
        # Two recurrent layers and their surroundings hold about 25 square matrices of 4-byte weights.
        return Footprint(cost=cls.cost * config.likely_epochs, weight_bytes=100 * config.width**2)
