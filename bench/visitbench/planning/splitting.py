"""From the `split.` settings and `--test-data` to a cohort's splits."""

from datetime import UTC, date, datetime
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from visitbench.core.cohort import Cohort
from visitbench.core.errors import InputError, unknown
from visitbench.core.loading import resolve
from visitbench.core.records import DAY, plain_name
from visitbench.core.summary import CohortSummary
from visitbench.core.words import listed
from visitbench.evaluation.chosen_splits import AtTime, BySite, Listed, OtherSource
from visitbench.evaluation.copies import copy_caveats
from visitbench.evaluation.splitters import RandomSplits, Splits, Splitter
from visitbench.planning.request import Request
from visitbench.planning.settings import SPLIT
from visitbench.planning.suite import validated


class SplitSettings(BaseModel, frozen=True, extra="forbid"):
    by: str | None = None
    at: float | date | datetime | str | None = None
    file: Path | None = None


def split_settings(request: Request, cohort: str) -> SplitSettings:
    values = {
        key.removeprefix(SPLIT): value
        for layer in request.layers(cohort)
        for key, value in layer.items()
        if key.startswith(SPLIT)
    }
    settings = validated(SplitSettings, values, "split")
    ways = [SPLIT + key for key in values] + (["--test-data"] if request.test_data else [])
    if len(ways) > 1:
        raise InputError(f"{listed(ways)} each choose the test patients. Give one of them.")
    if settings.by and request.splits and len(request.suite.cohorts) == 1:
        raise InputError("split.by makes one split for each value, so --splits does nothing. Leave it out.")
    return settings


def make_splits(request: Request, name: str, cohort: Cohort, summary: CohortSummary) -> Splits:
    splits, design = _splitter(request, name, summary).split(cohort)
    return Splits(
        splits, design.model_copy(update={"caveats": design.caveats + copy_caveats(cohort, splits)})
    )


def _splitter(request: Request, name: str, summary: CohortSummary) -> Splitter:
    settings, published = split_settings(request, name), request.protocol == "published"
    shared: dict[str, Any] = {
        "repeats": request.splits or request.suite.cohorts[name].splits,
        "seed": request.suite.seed,
        "choose_on_test": published,
        "joins_copies": not published,
    }
    if request.test_data:
        return OtherSource(**shared)
    if settings.by:
        return BySite(**shared, attribute=_attribute(settings.by, summary))
    if settings.at is not None:
        shown = f"{settings.at:.15g}" if isinstance(settings.at, float) else str(settings.at)
        return AtTime(**shared, time=_time(shown, summary), shown=shown)
    if settings.file:
        return Listed(
            **shared, roles=resolve("visitbench_cohorts.outside:read_roles")(settings.file.expanduser())
        )
    return RandomSplits(**shared, one_split=published and "one split" in request.task(name).published)


def _attribute(name: str, summary: CohortSummary) -> str:
    found = {plain_name(attribute): attribute for attribute in summary.attributes}
    if not found:
        raise InputError("split.by names an attribute, and this data has none.")
    if plain_name(name) not in found:
        raise InputError(f"split.by: {unknown('attribute', name, summary.attributes)}")
    return found[plain_name(name)]


def _time(text: str, summary: CohortSummary) -> float:
    """As the cohort counts time. With dates, a year or a month alone means its first day."""
    if summary.shifted:
        raise InputError(
            "split.at cannot be used here: each patient's dates are shifted by their own amount."
        )
    try:
        if not summary.dated:
            return float(text)
        moment = datetime.fromisoformat(text + {4: "-01-01", 7: "-01"}.get(len(text), ""))
    except ValueError:
        wanted = "a date such as 2020-01-31" if summary.dated else "a number, as this data's times are"
        raise InputError(f"split.at must be {wanted}, not '{text}'.") from None
    return moment.replace(tzinfo=UTC).timestamp() / DAY
