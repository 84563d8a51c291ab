"""torch's linear layer, dropout and tanh by quicker routes on the CPU. Elsewhere they are torch's own."""

from functools import cache
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

_SMALLEST_PRODUCT = 4_000_000
"""Multiplications below which a call to oneDNN costs more than it saves."""


def _product(left: Tensor, right: Tensor, bias: Tensor | None = None) -> Tensor:
    """left × rightᵀ + bias. This is the project's one private torch name, and `_has_product` guards it."""
    return torch.ops.mkldnn._linear_pointwise(left, right, bias, "none", [], "")


@cache
def _has_product() -> bool:
    """Whether this processor gains from it, and this torch has it and gets a known answer."""
    if not (torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability() == "AVX512"):
        return False
    left, right = torch.arange(6.0).view(2, 3), torch.arange(12.0).view(4, 3)
    try:
        return torch.equal(_product(left, right, right[:, 0].contiguous()), left @ right.T + right[:, 0])
    except (AttributeError, RuntimeError, TypeError):
        return False


def _with_rows(matrix: Tensor, rows: int) -> Tensor:
    spare = rows - len(matrix)
    return torch.cat([matrix, matrix.new_zeros(spare, matrix.shape[1])]) if spare else matrix.contiguous()


class _OneDnnLinear(torch.autograd.Function):
    """torch multiplies float32 with MKL, which reaches half of oneDNN's rate on AMD processors."""

    @staticmethod
    def forward(context: Any, inputs: Tensor, weight: Tensor, bias: Tensor | None, rows: int) -> Tensor:
        padded = _with_rows(inputs, rows)
        context.save_for_backward(padded, weight)
        # Detached, the slice is no view in autograd's eyes, so it may be changed in place.
        return _product(padded, weight, bias)[: len(inputs)].detach()

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        inputs, weight = context.saved_tensors
        padded = _with_rows(gradient, len(inputs))
        for_inputs, _, for_bias, _ = context.needs_input_grad
        # The left factor gets copied, so where rows are many the narrower one goes there.
        swap = len(inputs) > 2 * len(weight) > 2 * inputs.shape[1]
        return (
            _product(padded, weight.T)[: len(gradient)] if for_inputs else None,
            _product(inputs.T, padded.T).T if swap else _product(padded.T, inputs.T),
            gradient.sum(dim=0) if for_bias else None,
            None,
        )


def linear(inputs: Tensor, weight: Tensor, bias: Tensor | None = None, *, fixed_rows: bool = False) -> Tensor:
    """`fixed_rows` promises that every call has the same number of rows."""
    suits = inputs.is_cpu and inputs.dtype == torch.float32 and inputs.dim() == 2 and weight.is_contiguous()
    rows = len(inputs)
    if not (
        suits
        and rows * weight.numel() >= _SMALLEST_PRODUCT
        and torch.backends.mkldnn.enabled
        and _has_product()
    ):
        return functional.linear(inputs, weight, bias)
    # oneDNN compiles and keeps a kernel for each shape, so row counts are rounded up to a few.
    spare = 0 if fixed_rows else -rows % max(32, 2 ** (rows.bit_length() - 3))
    return _OneDnnLinear.apply(inputs, weight, bias, rows + spare)


class Linear(nn.Linear):
    def forward(self, inputs: Tensor, *, fixed_rows: bool = False) -> Tensor:
        return linear(inputs, self.weight, self.bias, fixed_rows=fixed_rows)


class Dropout(nn.Dropout):
    """Cuts each 64 random bits into four draws, so the rate is kept to the nearest 1/65536."""

    def forward(self, inputs: Tensor) -> Tensor:
        if not (self.training and inputs.is_cpu and self.p):
            return functional.dropout(inputs, self.p, self.training)
        bits = torch.empty(inputs.numel() // 4 + 1, dtype=torch.int64).random_(-(2**63), None)
        draws = bits.view(torch.int16)[: inputs.numel()].view(inputs.shape).to(inputs.dtype)
        dropped = min(round(self.p * 2**16), 2**16 - 1)
        return inputs * draws.ge_(dropped - 2**15).mul_(2**16 / (2**16 - dropped))


def tanh(inputs: Tensor) -> Tensor:
    """By way of the sigmoid, whose CPU kernel is several times as fast."""
    return (2 * inputs).sigmoid_().mul(2).sub_(1) if inputs.is_cpu else inputs.tanh()
