"""What the store keeps about trials and runs."""

from typing import Any, Literal

from pydantic import BaseModel

from visitbench.core.settings import CohortSettings, Protocol
from visitbench.core.summary import CohortSummary
from visitbench.core.trial import TrialSpec
from visitbench.sweep.catalog import Role

Search = Literal["none", "greedy", "optuna"]


class Trial(BaseModel, frozen=True):
    """A finished trial."""

    spec: TrialSpec
    valid_score: float
    threshold: float | list[float]
    curve: list[tuple[float, float]]
    """The training loss and validation score of each epoch that ran."""
    capped: bool = False
    seconds: float
    finished_at: str
    device: str
    files: dict[str, tuple[int, int, int]] = {}
    """The size, modification time and CRC of each file beside this record."""


class Failure(BaseModel, frozen=True):
    """A model's own messages may quote patient data, so failures stay in the store."""

    cause: str
    traceback: str = ""


class ModelRecord(BaseModel, frozen=True):
    name: str
    """As in `scores.csv`: `arci`, `arci[heads=8]` or `module:Class`."""
    id: str
    """The name without its brackets."""
    variant: dict[str, Any]
    """What the brackets hold."""
    title: str
    role: Role
    config: dict[str, Any]
    """The configuration that a search starts from."""
    given: dict[str, Any] = {}
    """The part of it that the suite, the command line or the model's name sets."""
    space: dict[str, list[Any]]
    """The values searched; empty without a search."""


class CohortRecord(BaseModel, frozen=True):
    name: str
    splits: int
    settings: CohortSettings
    summary: CohortSummary
    models: list[ModelRecord]
    left_out: dict[str, str]
    """Models that cannot run on this cohort, with the reason."""


class CellRecord(BaseModel):
    """The search for one model on one split of one cohort."""

    cohort: str
    model: str
    split: int
    identity: str
    """A digest of all that decides the search's course."""
    expected: int
    """How many trials it will take, at most."""
    keys: list[str] = []
    """The trials asked for so far, in the search's order."""
    failed: list[str] = []
    """Those of them that were given up."""
    last_asked: bool = False
    """Whether the search will ask for no more."""


class RunRecord(BaseModel):
    """The latest `bench run` under a name."""

    name: str
    suite: str
    protocol: Protocol
    seed: int
    search: Search
    trials: int
    cohorts: list[CohortRecord]
    skipped: dict[str, str]
    """The suite's cohorts that the data cannot give, with the reason."""
    cells: list[CellRecord] = []
    versions: dict[str, str] = {}
    hardware: dict[str, Any] = {}
