"""What the harness lends a model while it trains."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from time import perf_counter

import numpy as np
from filelock import FileLock

from visitbench.core.files import new_folder


@dataclass(frozen=True)
class Epoch:
    """A point on a learning curve."""

    loss: float
    valid_score: float


class Paused(Exception):
    """Training stopped at `Context.pause_after`, and will go on from its checkpoint."""


@dataclass
class Context:
    seed: int
    cache: Path
    """A private folder that outlives the trial. Use it through `shared`."""
    score: Callable[[np.ndarray, np.ndarray], float] | None = None
    """`score(truth, probabilities)`: what epochs and trials are chosen by; higher is better. Set in `fit`."""
    device: str = "cpu"
    checkpoint: Path | None = None
    """A file that survives if this trial is killed."""
    checkpoint_seconds: float = 10.0
    """The least time between checkpoints. Large ones are written less often, unless this is 0."""
    pause_after: int | None = None
    """If training has not ended after this many epochs, write the checkpoint and raise `Paused`."""
    parts: int = 1
    """Pieces to cut each batch into. It doubles after the GPU runs out of memory."""
    curve: list[Epoch] = field(default_factory=list)
    """Append to this after each epoch."""
    capped: bool = False
    """Set this if training reached its last epoch while validation was still improving. Tables mark it."""
    adjustments: list[float] = field(default_factory=list)
    """Seconds to add to the trial's time: less for shared preparation, more for epochs run before a kill."""

    def shared(self, name: str, build: Callable[[Path], None]) -> Path:
        """A folder that `build` fills once for all trials. `name` must cover all that decides its content."""
        folder = self.cache / name
        if not folder.is_dir():
            start, earlier = perf_counter(), len(self.adjustments)
            self.cache.mkdir(parents=True, exist_ok=True)
            with FileLock(self.cache / f"{name}.lock"):
                if not folder.is_dir():
                    with new_folder(folder) as draft:
                        build(draft)
            self.adjustments[earlier:] = [start - perf_counter()]
        return folder
