"""From a note's token states, (notes, tokens, inputs), to its vectors, (notes, count, width)."""

from math import inf

from torch import Tensor, nn
from torch.nn.functional import pad

from visitbench.layers.kernels import tanh
from visitbench.layers.pooling import MatchAttention, mean_pool


class Convolution(nn.Module):
    """CAML's phrase features (Mullenbach et al., NAACL 2018). Beyond a note's ends it reads zeros.

    Convolution libraries plan afresh for each new shape. So the notes are laid end to end, with zeros
    between them, in one row whose length is rounded up.
    """

    def __init__(self, inputs: int, width: int, kernel: int) -> None:
        super().__init__()
        # Neighbouring states are alike, so unscaled they add up and saturate the tanh within a few steps.
        self.reach, self.scale = kernel // 2, kernel**-0.5
        self.filters = nn.Conv2d(inputs, width, (1, kernel), padding=(0, self.reach))

    def forward(self, states: Tensor, mask: Tensor) -> Tensor:
        notes, tokens = mask.shape
        row = pad(states * (mask.unsqueeze(2) * self.scale), (0, 0, 0, self.reach)).flatten(0, 1)
        rounded = pad(row, (0, 0, 0, -len(row) % 64))[None, None]  # (1, 1, positions, inputs)
        filtered = self.filters(rounded.permute(0, 3, 1, 2))[0, :, 0].T
        return tanh(filtered[: len(row)].unflatten(0, (notes, -1))[:, :tokens])


class PerLabel(nn.Module):
    """CAML's attention: each label has a learned query, and so its own vector of the note."""

    def __init__(self, inputs: int, width: int, kernel: int, labels: int) -> None:
        super().__init__()
        self.count, self.width = labels, width
        self.convolution = Convolution(inputs, width, kernel)
        self.queries = nn.Linear(width, labels, bias=False)

    def forward(self, states: Tensor, mask: Tensor) -> Tensor:
        phrases = self.convolution(states, mask)
        scores = self.queries(phrases).mT.masked_fill(~mask.unsqueeze(1), -inf)  # (notes, labels, tokens)
        return scores.softmax(dim=2) @ phrases


class SelfAttention(nn.Module):
    """CAML's convolution under the self-attention of DSLAM's ablation: one vector for all labels."""

    def __init__(self, inputs: int, width: int, kernel: int) -> None:
        super().__init__()
        self.count, self.width = 1, width
        self.convolution = Convolution(inputs, width, kernel)
        self.attention = MatchAttention(width, width)

    def forward(self, states: Tensor, mask: Tensor) -> Tensor:
        return self.attention(self.convolution(states, mask), mask).unsqueeze(1)


class Mean(nn.Module):
    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.count, self.width = 1, inputs

    def forward(self, states: Tensor, mask: Tensor) -> Tensor:
        return mean_pool(states, mask).unsqueeze(1)
