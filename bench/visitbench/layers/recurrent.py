"""GRUs over packed sequences."""

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import PackedSequence

from visitbench.layers.kernels import linear, tanh
from visitbench.layers.packing import Packing


def gru_step(from_input: Tensor, state: Tensor | None, weight: Tensor, bias: Tensor) -> Tensor:
    """torch's GRU update, given the input's projection. No state means zeros, and saves a product."""
    width = from_input.shape[-1] // 3
    gates, candidate = from_input.split([2 * width, width], dim=-1)
    from_state = bias if state is None else linear(state, weight, bias)
    state_gates, state_candidate = from_state.split([2 * width, width], dim=-1)
    reset, keep = (gates + state_gates).sigmoid().chunk(2, dim=-1)
    candidate = tanh(torch.addcmul(candidate, reset, state_candidate))
    return candidate - keep * candidate if state is None else torch.lerp(candidate, state, keep)


class Gru(nn.GRU):
    """One layer. Most histories are a single visit, so on the CPU it pays to skip the zero first state."""

    weight_ih_l0: Tensor
    weight_hh_l0: Tensor
    bias_ih_l0: Tensor
    bias_hh_l0: Tensor

    def states(self, values: Tensor, packing: Packing) -> Tensor:
        """(items, inputs) to (items, width)."""
        if not values.is_cpu:
            return self(PackedSequence(values, torch.tensor(packing.sizes)))[0].data
        states: list[Tensor] = []
        for step in linear(values, self.weight_ih_l0, self.bias_ih_l0).split(packing.sizes):
            state = states[-1][: len(step)] if states else None
            states.append(gru_step(step, state, self.weight_hh_l0, self.bias_hh_l0))
        return torch.cat(states)
