"""What is noted about the data on the way to a cohort."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, SupportsInt

import numpy as np

from visitbench.core.errors import EmptyCohortError
from visitbench.core.summary import Step

if TYPE_CHECKING:
    import pandas as pd


@dataclass
class Ledger:
    source: str = ""
    files: dict[Path, str] = field(default_factory=dict)
    """Each file read, with its role. A file's own name may be a patient's ID, so it is never shown."""
    steps: list[Step] = field(default_factory=list)
    statistics: dict[str, float] = field(default_factory=dict)
    caveats: list[str] = field(default_factory=list)
    methods: list[str] = field(default_factory=list)
    """Sentences for the methods paragraph."""
    names: dict[str, str] = field(default_factory=dict)
    unmapped: dict[str, int] = field(default_factory=dict)
    coverage: float | None = None
    simulated: bool = False
    full_release: bool = False

    def count(self, name: str, unit: str, count: SupportsInt, before: SupportsInt | None = None) -> None:
        """Note a filter's result. One that leaves nothing ends the work, and is named as the cause."""
        dropped = 0 if before is None else int(before) - int(count)
        if not count:
            raise EmptyCohortError(f"The cohort is empty: the step '{name}' left none of {dropped:,} {unit}.")
        self.steps.append(Step(name=name, unit=unit, count=int(count), dropped=dropped))

    def keep(self, name: str, unit: str, frame: pd.DataFrame, wanted: pd.Series | np.ndarray) -> pd.DataFrame:
        self.count(name, unit, wanted.sum(), len(frame))
        return frame if wanted.all() else frame[wanted]
