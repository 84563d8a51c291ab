"""The aggregates and words that describe a cohort and its splits."""

from pydantic import BaseModel

from visitbench.core.names import ObjectiveName

SIMULATED_CAVEAT = "Simulated patients: these results say nothing about real ones."


class Step(BaseModel, frozen=True):
    """One filter: how many `unit` (rows, notes, visits, patients) it left, and how many it dropped."""

    name: str
    unit: str
    count: int
    dropped: int = 0


class Wording(BaseModel, frozen=True):
    """How reports speak of a task, so that they need not know it."""

    target: str
    """What is predicted, such as `new next-visit drugs`."""
    label: str = "label"
    """What one label is, such as `drug`."""
    methods: tuple[str, ...] = ()
    """Sentences for the methods paragraph."""
    published: str = ""
    """What the published protocol does to this cohort, such as `orders visits by ID, not time`."""


class CohortSummary(BaseModel, frozen=True):
    digest: str
    task: str
    objective: ObjectiveName
    wording: Wording
    source: str
    """The format's display name, such as `MIMIC-III`."""
    files: dict[str, str]
    """A digest of each source file read, by its role."""
    patients: int
    examples: int
    labels: int
    positives: int
    steps: tuple[Step, ...]
    inputs: tuple[str, ...] = ()
    attributes: tuple[str, ...] = ()
    """All that the data has, for groups and splits."""
    statistics: dict[str, float] = {}
    """Further figures by display name, such as those of the ARCI paper's Table 1."""
    simulated: bool = False
    full_release: bool = False
    """True only for a whole release of a data set that one of the papers used."""
    dated: bool = False
    """Whether times are dates, in days since 1970."""
    shifted: bool = False
    """Whether each patient's dates are moved by an amount of their own, as in MIMIC."""
    caveats: tuple[str, ...] = ()
    """Sentences that every table made from this cohort must carry."""
    names: dict[str, str] = {}
    """Display names of codes and labels, where known."""
    coverage: float | None = None
    """The share of drug codes that were mapped, where any needed mapping."""
    unmapped: dict[str, int] = {}
    """The commonest unmapped codes. Free text from the data, so it stays out of shareable files."""

    @property
    def shown_source(self) -> str:
        return f"simulated {self.source}" if self.simulated else self.source


class Design(BaseModel, frozen=True):
    """A splitter's words for its splits, and its way to intervals."""

    caption: str
    """What scores are averaged over, such as `7 random 80/20 splits by patient`."""
    methods: str
    overlap: float = 0.0
    """Test over training patients, where splits share patients: Nadeau and Bengio's term."""
    resamples_patients: bool = False
    """Whether the test set is fixed, so that intervals must resample its patients."""
    names: tuple[str, ...] = ()
    """Each split's name, where each is a place of its own with an interval of its own."""
    steps: tuple[Step, ...] = ()
    caveats: tuple[str, ...] = ()

    @property
    def resampled(self) -> bool:
        """Whether any interval resamples patients."""
        return self.resamples_patients or bool(self.names)
