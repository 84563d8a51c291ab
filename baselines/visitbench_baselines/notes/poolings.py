"""From a note's token states, (notes, tokens, inputs), to its vectors, (notes, count, width)."""

from math import inf

from torch import Tensor, nn

from visitbench.training.pooling import MatchAttention, mean_pool


class Convolution(nn.Conv1d):
    """CAML's phrase features (Mullenbach et al., NAACL 2018). Beyond a note's ends it reads zeros."""

    def __init__(self, inputs: int, width: int, kernel: int) -> None:
        super().__init__(inputs, width, kernel, padding=kernel // 2)

    def phrases(self, states: Tensor, mask: Tensor) -> Tensor:
        # An even kernel gives one position more than there are tokens.
        return self((states * mask.unsqueeze(2)).mT)[:, :, : mask.shape[1]].tanh().mT


class PerLabel(nn.Module):
    """CAML's attention: each label has a learned query, and so its own vector of the note."""

    def __init__(self, inputs: int, width: int, kernel: int, labels: int) -> None:
        super().__init__()
        self.count, self.width = labels, width
        self.convolution = Convolution(inputs, width, kernel)
        self.queries = nn.Linear(width, labels, bias=False)

    def forward(self, states: Tensor, mask: Tensor) -> Tensor:
        phrases = self.convolution.phrases(states, mask)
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
        return self.attention(self.convolution.phrases(states, mask), mask).unsqueeze(1)


class Mean(nn.Module):
    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.count, self.width = 1, inputs

    def forward(self, states: Tensor, mask: Tensor) -> Tensor:
        return mean_pool(states, mask).unsqueeze(1)
