"""What the store keeps about trials and runs."""

from functools import cached_property
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator

from visitbench.core.fingerprints import Stamp, digest_of
from visitbench.core.names import Protocol
from visitbench.core.summary import CohortSummary, Design
from visitbench.core.words import split_list, unique

FORMAT = 2
Strategy = Literal["none", "greedy", "optuna", "halving"]
Role = Literal["control", "baseline", "user", "ablation", "proposed", "ensemble"]


class TrialSpec(BaseModel, frozen=True):
    """One fit of one model on one split."""

    cohort: str
    """The digest of the cohort to read. It is not in the key, since `data` covers all that is read of it."""
    inputs: tuple[str, ...]
    data: str
    """The digest of the examples as the model sees them."""
    rows: str
    """The digest of the split."""
    seed: int
    """The model's."""
    protocol: Protocol
    model: str
    """`module:Class`"""
    config: dict[str, Any]
    code: str
    """A digest of the model's code and the code that trains it."""
    revision: str = ""
    """A digest of the encoder, if the model has one."""

    @cached_property
    def key(self) -> str:
        """An encoder counts by its content, so that its name or folder does not matter."""
        unkeyed: dict[str, Any] = {"cohort": True, "inputs": True}
        if self.revision:
            unkeyed["config"] = {"encoder"}
        return digest_of(self.model_dump(exclude=unkeyed))


class Trial(BaseModel, frozen=True):
    """A finished trial, or one that a search has paused."""

    key: str
    spec: TrialSpec
    valid_score: float
    curve: list[tuple[float, float]]
    """The training loss and validation score of each epoch that ran."""
    capped: bool = False
    seconds: float
    finished_at: str
    device: str
    versions: dict[str, str] = {}
    threshold: float | None = None
    """Only where there are no validation predictions to derive it from, as in format 1."""
    ignored_rows: int = 0
    """For scores from a file, its rows that are about no validation or test example and label."""
    files: dict[str, Stamp] = {}
    """Each file beside this record. A trial that never led its search keeps none."""

    def score_by(self, epochs: int | None) -> float:
        """The best validation score of its first epochs."""
        return max(score for _, score in self.curve[:epochs]) if epochs and self.curve else self.valid_score


class Failure(BaseModel, frozen=True):
    """A model's own messages may quote patient data, so only the cause ever leaves the store."""

    cause: str
    traceback: str = ""


class Entrant(BaseModel, frozen=True):
    """A model as it enters a table. The catalog gives the first fields, and planning the rest."""

    id: str
    title: str
    role: Role
    reference: str
    """`module:Class`"""
    kind: Literal["trained", "file", "ensemble"] = "trained"
    fixed: dict[str, Any] = {}
    """The config values that make this ID what it is."""
    name: str = ""
    """As in `scores.csv`: the ID, and any brackets after it."""
    variant: dict[str, Any] = {}
    """What the brackets hold."""
    config: dict[str, Any] = {}
    """The configuration that a search starts from."""
    given: dict[str, Any] = {}
    """The part of it that the suite, the command line or the model's name sets."""
    space: dict[str, list[Any]] = {}
    """The values searched; empty without a search."""
    inputs: tuple[str, ...] = ()
    """The streams and attributes that it reads."""


class CohortRecord(BaseModel, frozen=True):
    name: str
    settings: dict[str, Any]
    summary: CohortSummary
    design: Design
    rows: list[str]
    """The digest of each split."""
    models: list[Entrant]
    left_out: dict[str, str]
    """Models that cannot run on this cohort, with the reason."""

    @property
    def splits(self) -> int:
        return len(self.rows)


class SearchRecord(BaseModel):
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
    stopped: list[str] = []
    """Those of them that lost at a rung."""
    last_asked: bool = False
    """Whether the search will ask for no more."""


Names = Annotated[
    tuple[str, ...], BeforeValidator(lambda value: split_list(value) if isinstance(value, str) else value)
]


class ReportSettings(BaseModel, frozen=True, extra="forbid"):
    """A suite's `[report]` table, or the options of `bench report`. None of it changes a trial."""

    ours: Names = ()
    """The model that the tables are about, then any ablations other than its own variants."""
    titles: dict[str, str] = {}
    metrics: Names = ()
    groups: Names = ()


class Running(BaseModel, frozen=True):
    cohort: str
    model: str
    split: int
    since: float
    """In seconds since 1970."""


class RunRecord(BaseModel):
    """The latest `bench run` under a name."""

    name: str
    suite: str
    protocol: Protocol
    seed: int
    search: Strategy
    trials: int
    cohorts: list[CohortRecord]
    skipped: dict[str, str]
    """The suite's cohorts that the data cannot give, with the reason."""
    report: ReportSettings = ReportSettings()
    searches: list[SearchRecord] = []
    versions: dict[str, str] = {}
    hardware: dict[str, Any] = {}
    format: int = FORMAT
    """The store format of the release that made it."""

    @property
    def models(self) -> list[str]:
        return unique(model.name for cohort in self.cohorts for model in cohort.models)

    @property
    def scoring(self) -> Protocol:
        """Format 1 barred, thresholded and scored every run as the published protocol still does."""
        return "published" if self.format == 1 else self.protocol
