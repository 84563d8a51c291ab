"""Suites: TOML files that say which models run on which cohorts."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, TypeVar

from pydantic import BaseModel, Field, ValidationError, field_validator

from visitbench.core.errors import InputError, unknown
from visitbench.core.words import unique
from visitbench.store.records import ReportSettings, Strategy

BUILT_IN = Path(__file__).with_name("suites")
Validated = TypeVar("Validated", bound=BaseModel)


class Experiment(BaseModel, frozen=True, extra="forbid"):
    """A `[cohorts.NAME]` table."""

    task: str
    """A built-in task's name, or `module:Class`."""
    models: list[str] = Field(min_length=1)
    splits: int = Field(7, ge=1)
    optional: bool = False
    """If the data has nothing for this task, run the rest and say so."""
    set: dict[str, Any] = {}
    """As the suite's `set`, for this cohort alone."""

    @field_validator("task")
    @classmethod
    def _in_any_case(cls, task: str) -> str:
        return task if ":" in task else task.lower()


class Suite(BaseModel, frozen=True, extra="forbid"):
    description: str = ""
    cohorts: dict[str, Experiment] = Field(min_length=1)
    seed: int = Field(0, ge=0)
    search: Strategy = "none"
    trials: int = Field(20, ge=1)
    search_batch: int = Field(4, ge=1)
    """Trials that Optuna proposes at a time. It changes the search, so it never follows the hardware."""
    simulate: int | None = Field(None, ge=1)
    """Without `--data`, run on this many simulated patients."""
    fetch: Literal["meps"] | None = None
    """Without `--data`, run on this open data set, which is fetched into the user's cache."""
    trials_per_gpu: int = Field(4, ge=1)
    gpus_per_trial: int = Field(1, ge=1)
    trial_minutes: float | None = Field(None, gt=0)
    """A trial that runs longer at a stretch is stopped, and counts as failed."""
    set: dict[str, Any] = {}
    """As `--set`."""
    defaults: dict[str, Any] = {}
    """As `set`, but a search starts from these values instead of keeping them."""
    report: ReportSettings = ReportSettings()

    @property
    def models(self) -> list[str]:
        return unique(name for experiment in self.cohorts.values() for name in experiment.models)


def built_in_suites() -> dict[str, Path]:
    return {path.stem: path for path in sorted(BUILT_IN.glob("*.toml"))}


def suite_name(name_or_file: str) -> str:
    return Path(name_or_file).stem if name_or_file.lower().endswith(".toml") else name_or_file


def suite_file(name_or_file: str) -> Path:
    if suite_name(name_or_file) != name_or_file:
        if not Path(name_or_file).is_file():
            raise InputError(f"There is no suite file {name_or_file}.")
        return Path(name_or_file)
    if name_or_file not in built_in_suites():
        raise unknown("suite", name_or_file, built_in_suites())
    return built_in_suites()[name_or_file]


def load_suite(name_or_file: str) -> Suite:
    path = suite_file(name_or_file)
    try:
        content = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}.") from None
    return validated(Suite, content, str(path))


def validated(kind: type[Validated], values: Mapping[str, Any], where: str) -> Validated:
    """Validate, or name the first fault in plain words."""
    try:
        return kind.model_validate(values)
    except ValidationError as error:
        # A mistyped key also shows as a missing one, and is the more useful of the two to report.
        fault = min(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
    path = [str(step) for step in fault["loc"]]
    if fault["type"] == "literal_error" and (lowered := _lowered(values, path)) != values:
        return validated(kind, lowered, where)
    if fault["type"] == "extra_forbidden":
        inner: type[BaseModel] = ReportSettings if path[0] == "report" else Experiment
        keys = (inner if kind is Suite and len(path) > 1 else kind).model_fields
        raise InputError(f"{where}: {unknown('key', path[-1], keys)}")
    got = f", not {fault['input']!r}" if path and fault["type"] != "missing" else ""
    message = fault["msg"].removeprefix("Value error, ").rstrip(".")
    raise InputError(": ".join(filter(None, [where, ".".join(path), f"{message}{got}."])))


def _lowered(value: Any, path: list[str]) -> Any:
    """The same settings, with one choice in lower case."""
    if path and isinstance(value, Mapping) and path[0] in value:
        return {**value, path[0]: _lowered(value[path[0]], path[1:])}
    return value.lower() if isinstance(value, str) else value
