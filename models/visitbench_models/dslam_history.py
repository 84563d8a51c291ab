"""DSLAM's BiGRU over the earlier latent states (Eq. 14), read afresh at every visit."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from visitbench.text.notes import keep_scale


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
        newest_first: Tensor | None = None
        state: Tensor | None = None

        def summarise(latest: Tensor) -> Tensor:
            nonlocal newest_first, state
            patients = len(latest)
            earlier = [] if newest_first is None else [newest_first[:, :patients]]
            newest_first = torch.cat([latest.unsqueeze(0), *earlier])
            state = self.forwards(latest, None if state is None else state[:patients])
            return (state + self.backwards(newest_first)[1][0]) / 2

        return summarise
