"""How a cohort is asked for, and the aggregates that describe it."""

from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel

from visitbench.core.settings import CohortSettings, Protocol, Task


@dataclass(frozen=True)
class CohortRequest:
    task: Task
    data: tuple[Path, ...]
    reference: Path | None = None
    """`--reference`, if it was given."""
    settings: CohortSettings = CohortSettings()  # noqa: RUF009  (it is frozen)
    protocol: Protocol = "clean"


class Step(BaseModel, frozen=True):
    """One filter: how many `unit` (rows, notes, visits, patients) it left, and how many it dropped."""

    name: str
    unit: str
    count: int
    dropped: int = 0


class CohortSummary(BaseModel, frozen=True):
    digest: str
    task: Task
    source: str
    """The format's display name, such as `MIMIC-III`."""
    files: dict[str, str]
    """A digest of each source file read, by its name without folders."""
    patients: int
    examples: int
    labels: int
    positives: int
    steps: tuple[Step, ...]
    statistics: dict[str, float] = {}
    """Further figures by display name, such as those of the ARCI paper's Table 1."""
    simulated: bool = False
    full_release: bool = False
    """True only for a whole release of a data set that one of the papers used."""
    caveats: tuple[str, ...] = ()
    """Sentences that every table made from this cohort must carry."""
    names: dict[str, str] = {}
    """Display names of drugs and labels, where known."""
    coverage: float | None = None
    """The share of drug codes that were mapped, where any needed mapping."""
    unmapped: dict[str, int] = {}
    """The commonest unmapped drugs. Free text from the data, so it stays out of shareable files."""
