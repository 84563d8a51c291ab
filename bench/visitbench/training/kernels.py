"""torch's linear layer, dropout and tanh by quicker routes on the CPU. Elsewhere they are torch's own."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

_WIDE_VECTORS = torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability() == "AVX512"
_SMALLEST_PRODUCT = 4_000_000
"""Multiplications below which a call to oneDNN costs more than it saves."""


def _product(left: Tensor, right: Tensor, bias: Tensor | None = None) -> Tensor:
    """left × rightᵀ + bias."""
    return torch.ops.mkldnn._linear_pointwise(left, right, bias, "none", [], "")


def _with_rounded_rows(matrix: Tensor) -> Tensor:
    """oneDNN compiles and keeps a kernel for each shape, so only a few row counts are let through."""
    spare = -len(matrix) % max(16, 2 ** (len(matrix).bit_length() - 4))
    return torch.cat([matrix, matrix.new_zeros(spare, matrix.shape[1])]) if spare else matrix.contiguous()


class _OneDnnLinear(torch.autograd.Function):
    """torch multiplies float32 with MKL, which leaves AVX-512 unused on AMD processors. oneDNN uses it."""

    @staticmethod
    def forward(context: Any, inputs: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        rounded = _with_rounded_rows(inputs)
        context.save_for_backward(rounded, weight)
        # Detached, the slice is no view in autograd's eyes, so it may be changed in place.
        return _product(rounded, weight, bias)[: len(inputs)].detach()

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        (inputs, weight), rounded = context.saved_tensors, _with_rounded_rows(gradient)
        for_inputs, for_weight, for_bias = context.needs_input_grad
        return (
            _product(rounded, weight.T)[: len(gradient)] if for_inputs else None,
            _product(rounded.T, inputs.T) if for_weight else None,
            gradient.sum(dim=0) if for_bias else None,
        )


def linear(inputs: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    suits = inputs.is_cpu and inputs.dtype == torch.float32 and inputs.dim() == 2 and weight.is_contiguous()
    large = len(inputs) * weight.numel() >= _SMALLEST_PRODUCT
    if _WIDE_VECTORS and suits and large and torch.backends.mkldnn.enabled:
        return _OneDnnLinear.apply(inputs, weight, bias)
    return functional.linear(inputs, weight, bias)


class Linear(nn.Linear):
    def forward(self, inputs: Tensor) -> Tensor:
        return linear(inputs, self.weight, self.bias)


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
