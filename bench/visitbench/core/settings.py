"""The settings that decide a cohort."""

from typing import Literal

from pydantic import BaseModel, Field

Task = Literal["prescriptions", "notes"]
Protocol = Literal["clean", "published"]


class CohortSettings(BaseModel, frozen=True, extra="forbid"):
    """The keys of `--set cohort.KEY=VALUE`."""

    repeats: bool = False
    """Keep drugs that the patient has had before."""
    drug_mapping: Literal["ndc+name", "ndc", "none"] = "ndc+name"
    """Map codes to ATC classes, falling back on the name or not; or use the drugs as the data names them."""
    drug_classes: Literal["route", "all"] | None = None
    """Which classes a drug with several gets. By default `route`, and `all` under the published protocol."""
    max_history: int = Field(4, ge=1)
    """Input visits of a prescription example."""
    min_visits: int = Field(2, ge=1)
    targets: Literal["all", "latest"] = "all"
    """Predict every visit after the first, or only each patient's latest."""
    min_coverage: float = Field(0.5, ge=0, le=1)
    """Stop if a smaller share of the drug codes can be mapped."""
    labels: Literal["groups", "phenotypes"] = "groups"
    """MIMIC notes: acute, chronic and mixed, or all 25 phenotypes."""
    icu_filter: bool = True
    """MIMIC notes: Harutyunyan et al.'s filter, where the ICU stays are present."""
    mentions_only: bool = False
    """n2c2: count a condition only where the note names it."""
    date_order: Literal["day-first", "month-first"] | None = None
    """How to read dates such as 01/02/2024."""
    columns: dict[str, str] = {}
    """An own table's headers, by the name that visitbench expects."""
