"""What is noted about the data on the way to a cohort."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import SupportsInt

import numpy as np
import pandas as pd

from visitbench.core.errors import InputError
from visitbench.core.summary import Step


@dataclass
class Ledger:
    source: str = ""
    files: list[Path] = field(default_factory=list)
    steps: list[Step] = field(default_factory=list)
    statistics: dict[str, float] = field(default_factory=dict)
    caveats: list[str] = field(default_factory=list)
    simulated: bool = False
    full_release: bool = False

    def count(self, name: str, unit: str, count: SupportsInt, before: SupportsInt | None = None) -> None:
        """Note a filter's result. One that leaves nothing ends the work, and is named as the cause."""
        dropped = 0 if before is None else int(before) - int(count)
        if not count:
            raise InputError(f"The cohort is empty: the step '{name}' left none of {dropped:,} {unit}.")
        self.steps.append(Step(name=name, unit=unit, count=int(count), dropped=dropped))

    def keep(self, name: str, unit: str, frame: pd.DataFrame, wanted: pd.Series | np.ndarray) -> pd.DataFrame:
        self.count(name, unit, wanted.sum(), len(frame))
        return frame if wanted.all() else frame[wanted]
