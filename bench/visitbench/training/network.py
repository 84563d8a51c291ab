"""A model that supplies batches, logits and a loss, and leaves the rest to the one loop."""

from __future__ import annotations

from abc import abstractmethod
from pathlib import Path
from typing import Any, ClassVar, Protocol

import numpy as np
import torch
from pydantic import Field, model_validator
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from visitbench.core.context import Context
from visitbench.core.examples import Examples
from visitbench.core.model import Config, Footprint, Model
from visitbench.training import loop
from visitbench.training.memory import tune_memory


class NetworkConfig(Config, frozen=True):
    epochs: int = Field(1000, ge=1)
    """A cap, which training should not reach."""
    patience: int = Field(5, ge=0)
    """Stop after this many epochs without a better validation score; 0 runs every epoch."""
    patience_steps: int = Field(200, ge=0)
    """Wait for at least this many steps too, since a small cohort's epoch may be a single one."""
    lr: float = Field(1e-3, gt=0)
    batch_size: int = Field(128, ge=1)
    width: int = Field(128, ge=1)
    clip: float = Field(0.0, ge=0)
    """The largest gradient norm; 0 for no clipping."""

    @model_validator(mode="before")
    @classmethod
    def _patience_as_given(cls, values: dict[str, Any]) -> dict[str, Any]:
        """Whoever sets `patience` alone means that many epochs."""
        return {"patience_steps": 0, **values} if "patience" in values else values

    @property
    def likely_epochs(self) -> int:
        """For estimates of time."""
        return min(self.epochs, 5 * self.patience or self.epochs)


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


class Network(Model, nn.Module):
    """Define `batcher` and `forward(batch)`, which returns logits, (rows, labels)."""

    config: NetworkConfig
    cost: ClassVar[float] = 1.0
    """The time of an epoch, relative to a small recurrent network's."""
    device = torch.device("cpu")
    parts = 1
    epoch = 0
    """The epoch being trained, from 0. Schedules must depend on this or on buffers, so that they resume."""

    @abstractmethod
    def batcher(self, examples: Examples) -> Batcher: ...

    def attach(self, context: Context) -> None:
        """Move to the context's device. Both `fit` and `load` begin here."""
        self.context, self.device, self.parts = context, torch.device(context.device), context.parts
        self.to(self.device)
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
    def footprint(cls, config: Any) -> Footprint:
        # Two recurrent layers and their surroundings hold about 25 square matrices of 4-byte weights.
        return Footprint(cost=cls.cost * config.likely_epochs, weight_bytes=100 * config.width**2)
