"""DSLAM's BiGRU over the earlier latent states (Eq. 14), read afresh at every visit."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from visitbench.text.notes import keep_scale

_KEPT_RUNS = 32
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
            if len(given) <= _KEPT_RUNS:
                return (state + self._backwards(*given)) / 2
            return (state + checkpoint(self._backwards, *given, use_reentrant=False)) / 2

        return summarise

    def _backwards(self, *given: Tensor) -> Tensor:
        newest_first = torch.stack([states[: len(given[-1])] for states in reversed(given)])
        return self.backwards(newest_first)[1][0]
