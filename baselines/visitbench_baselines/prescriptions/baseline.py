"""What all seven networks have in common."""

import torch
from pydantic import Field
from torch import Tensor, nn

from visitbench.core.examples import Examples
from visitbench.layers.kernels import Linear
from visitbench.layers.losses import base_rate_logits
from visitbench.training.drugs import DrugNetwork
from visitbench.training.network import NetworkConfig


class BaselineConfig(NetworkConfig, frozen=True):
    dropout: float = Field(0.5, ge=0, lt=1)


def rectified(inputs: int, outputs: int) -> nn.Sequential:
    """A ReLU, then a linear layer with He's initial weights: under torch's, a deep stack starts near 0."""
    layer = Linear(inputs, outputs)
    nn.init.kaiming_uniform_(layer.weight, nonlinearity="relu")
    return nn.Sequential(nn.ReLU(), layer)


class Baseline(DrugNetwork):
    """A network that starts by predicting how common each drug is."""

    output: nn.Sequential

    def prepare(self, train: Examples) -> None:
        with torch.no_grad():
            self.start_from(base_rate_logits(train).to(self.device))

    def start_from(self, logits: Tensor) -> None:
        self.output[-1].get_parameter("bias").copy_(logits)
