"""A training run's state between epochs."""

import pickle
import zipfile
from dataclasses import dataclass, field
from pathlib import Path

import torch
from torch import Tensor

from visitbench.core.files import new_file
from visitbench.training.protocols import Trainable


@dataclass
class Progress:
    curve: list[tuple[float, float]] = field(default_factory=list)
    """The loss and validation score of each epoch."""
    best: dict[str, Tensor] = field(default_factory=dict)
    seconds: float = 0.0

    def epochs_since_best(self) -> int:
        scores = [score for _, score in self.curve]
        return len(scores) - 1 - scores.index(max(scores)) if scores else 0


def checkpoint_bytes(network: Trainable) -> int:
    """The current and the best weights, and Adam's two moments."""
    return 4 * sum(value.nbytes for value in network.state_dict().values())


def write_checkpoint(
    path: Path, progress: Progress, network: Trainable, optimizer: torch.optim.Optimizer
) -> None:
    state = {"progress": vars(progress), "network": network.state_dict(), "optimizer": optimizer.state_dict()}
    with new_file(path) as draft, draft.open("wb") as file:
        torch.save(state, file)


def read_checkpoint(path: Path | None, network: Trainable, optimizer: torch.optim.Optimizer) -> Progress:
    """Restore the network and optimizer. A missing or damaged checkpoint means starting from the top."""
    if path is None:
        return Progress()
    try:
        with zipfile.ZipFile(path) as archive:
            if archive.testzip():
                return Progress()
        state = torch.load(path, map_location="cpu", weights_only=True)
    except (OSError, RuntimeError, pickle.UnpicklingError, zipfile.BadZipFile):
        return Progress()
    network.load_state_dict(state["network"])
    optimizer.load_state_dict(state["optimizer"])
    return Progress(**state["progress"])
