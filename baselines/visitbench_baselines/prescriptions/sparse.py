"""Fixed sparse matrices inside a network."""

from typing import Any

import torch
from scipy import sparse
from torch import Tensor, nn
from torch.nn import functional


class _Rows(nn.Module):
    columns: Tensor
    starts: Tensor
    values: Tensor

    def __init__(self, matrix: sparse.csr_array) -> None:
        super().__init__()
        self.register_buffer("columns", torch.tensor(matrix.indices, dtype=torch.int64), persistent=False)
        self.register_buffer("starts", torch.tensor(matrix.indptr[:-1], dtype=torch.int64), persistent=False)
        self.register_buffer("values", torch.tensor(matrix.data, dtype=torch.float32), persistent=False)

    def forward(self, dense: Tensor) -> Tensor:
        dense = dense.detach().contiguous()
        return functional.embedding_bag(
            self.columns, dense, self.starts, mode="sum", per_sample_weights=self.values
        )


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, dense: Tensor, rows: _Rows, transposed: _Rows) -> Tensor:
        context.transposed = transposed
        return rows(dense)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        return context.transposed(gradient), None, None


class SparseMap(nn.Module):
    """A fixed sparse matrix times a dense one. It keeps its transpose, so the gradient needs no scatter."""

    def __init__(self, matrix: sparse.sparray) -> None:
        super().__init__()
        self.rows = _Rows(sparse.csr_array(matrix))
        self.transposed = _Rows(sparse.csr_array(matrix.T))

    def forward(self, dense: Tensor) -> Tensor:
        return _Product.apply(dense, self.rows, self.transposed)
