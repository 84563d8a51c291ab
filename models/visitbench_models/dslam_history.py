"""DSLAM's BiGRU over the earlier latent states (Eq. 14), read afresh at every visit."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from visitbench.layers.memory import release_freed_memory
from visitbench.text.notes import keep_scale

_BLOCK = 32
_KEPT_RUNS = 16
"""Longer backward runs are repeated for the gradient, or memory would grow with the square of the visits."""


class History(nn.Module):
    """The mean of the two directions' final states.

    The forward direction only takes one more step at each visit. The backward one starts from the newest
    state, so it must run again in full; patients are aligned by visit number, and share that run.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        self.forwards = nn.GRUCell(width, width)
        self.backwards = nn.GRU(width, width)
        keep_scale(self.forwards.weight_ih, self.backwards.get_parameter("weight_ih_l0"))

    def start(self) -> Callable[[Tensor], Tensor]:
        """A function from the latest states, (patients, width), to a summary of all that it has been given.

        Patients whose visits have ended drop off the end.
        """
        given: list[Tensor] = []
        state: Tensor | None = None

        def summarise(latest: Tensor) -> Tensor:
            nonlocal state
            given.append(latest)
            state = self.forwards(latest, None if state is None else state[: len(latest)])
            if len(given) <= _KEPT_RUNS or not latest.requires_grad:
                return (state + self._backwards(*given)) / 2
            # The other kind of checkpoint would keep a graph node for every step of every run.
            return (state + checkpoint(self._backwards, *given, use_reentrant=True)) / 2

        return summarise

    def _backwards(self, *given: Tensor) -> Tensor:
        """In blocks, since tensors that grow at every visit never fit the memory that the last ones freed."""
        if len(given) % _BLOCK == 0:
            release_freed_memory()
        newest_first = [states[: len(given[-1])] for states in reversed(given)]
        state = given[-1].new_zeros(1, *given[-1].shape)
        for start in range(0, len(given), _BLOCK):
            _, state = self.backwards(torch.stack(newest_first[start : start + _BLOCK]), state)
        return state[0]
