"""The keys of `--set cohort.KEY=VALUE` that tasks share. A task's own settings extend one of these."""

import re
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, Field

from visitbench.core.names import Protocol


def _listed(value: Any) -> Any:
    if isinstance(value, str):
        return [name.strip() for name in re.split(r"[+,]", value) if name.strip()]
    return value


Inputs = Annotated[tuple[str, ...], BeforeValidator(_listed), Field(min_length=1)]
"""Streams and attributes, written as `drugs+diagnoses+age`."""


class TaskSettings(BaseModel, frozen=True, extra="forbid", validate_default=True):
    inputs: Inputs | None = None
    """What models may read. By default the task's own choice, or else the code streams that are present."""
    max_history: int = Field(50, ge=1)
    """The most earlier visits that an example reads."""
    min_coverage: float = Field(0.5, ge=0, le=1)
    """Stop if a smaller share of the drug or diagnosis codes can be mapped."""
    date_order: Literal["day-first", "month-first"] | None = None
    """How to read dates such as 01/02/2024."""
    time_format: str | None = None
    """The layout of dates that are not read otherwise, as `strptime` writes it: `%d%m%y`."""
    as_written: Annotated[tuple[str, ...], BeforeValidator(_listed)] = ()
    """Columns whose cells are taken as they are, although some look like a fault of the export."""
    columns: dict[str, str] = {}
    """An own table's headers, by the name that visitbench expects."""


class CodeSettings(TaskSettings, frozen=True):
    """For a task that may read drugs."""

    drug_mapping: Literal["ndc+name", "ndc", "none"] = "ndc+name"
    """Map codes to ATC classes, falling back on the name or not; or use the drugs as the data names them."""
    drug_classes: Literal["route", "all"] | None = None
    """Which classes a drug with several gets. By default `route`, and `all` under the published protocol."""


def classes_by_route(drug_classes: str | None, protocol: Protocol) -> bool:
    """What `CodeSettings.drug_classes` means under this protocol."""
    return drug_classes == "route" if drug_classes else protocol == "clean"


class NoteSettings(TaskSettings, frozen=True):
    """For a task that reads notes."""

    labels: Literal["groups", "phenotypes"] = "groups"
    """MIMIC: acute, chronic and mixed, or all 25 phenotypes."""
    icu_filter: bool = True
    """MIMIC: Harutyunyan et al.'s filter, where the ICU stays are present."""
    mentions_only: bool = False
    """n2c2: count a condition only where the note names it."""


class SourceSettings(CodeSettings, NoteSettings, frozen=True, extra="ignore"):
    """All that a source may ask, whatever the task."""
