"""A suite with the command line's changes, and the cohorts that it asks for."""

import os
import re
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import get_args

from visitbench.core.code import code_digest
from visitbench.core.errors import InputError, TaskUnavailableError, unknown
from visitbench.core.files import new_folder
from visitbench.core.loading import resolve
from visitbench.core.names import PUBLISHED, Protocol
from visitbench.core.settings import TaskSettings
from visitbench.core.summary import CohortSummary
from visitbench.core.task import TASKS, CohortRequest, Task, load_task
from visitbench.core.words import listed, unique
from visitbench.planning.catalog import MODELS
from visitbench.planning.naming import matching
from visitbench.planning.settings import SUITE_KEYS, Settings, cohort_settings, flatten
from visitbench.planning.suite import Suite, load_suite, suite_name, validated
from visitbench.store.records import Strategy
from visitbench.store.store import Store

PREPARE = "visitbench_cohorts.prepare:prepare_cohort"
SIMULATE = "visitbench_cohorts.simulator:simulate"


@dataclass(frozen=True)
class Request:
    suite_name: str
    data: Sequence[Path] = ()
    reference: Path | None = None
    name: str | None = None
    models: Sequence[str] = ()
    splits: int | None = None
    seed: int | None = None
    search: Strategy | None = None
    trials: int | None = None
    settings: Settings = field(default_factory=dict)
    protocol: Protocol = "clean"
    test_data: Sequence[Path] = ()

    def __post_init__(self) -> None:
        if self.protocol not in get_args(Protocol):
            raise unknown("protocol", self.protocol, get_args(Protocol))
        if self.splits is not None and self.splits < 1:
            raise InputError(f"splits must be at least 1, not {self.splits}.")

    @cached_property
    def suite(self) -> Suite:
        changes = {"seed": self.seed, "search": self.search, "trials": self.trials}
        changes |= {key: self.settings.get(key) for key in SUITE_KEYS}
        given = {key: value for key, value in changes.items() if value is not None}
        return validated(Suite, load_suite(self.suite_name).model_dump() | given, "--set")

    @property
    def run_name(self) -> str:
        """The folder under `--out`."""
        name = suite_name(self.suite_name) if self.name is None else self.name
        if not re.fullmatch(r"[^./\\\0][^/\\\0]{0,99}", name):
            raise InputError(f"'{name}' cannot name a results folder. Give a plain --name, such as site-b.")
        return name.removesuffix(PUBLISHED) + PUBLISHED if self.protocol == "published" else name

    @cached_property
    def asked(self) -> list[str]:
        """`models`, with the whole name of any that the suite lists."""
        return unique(
            name if name in MODELS else matching(name, self.suite.models) or name for name in self.models
        )

    @property
    def simulated(self) -> bool:
        return bool(self.suite.simulate) and not self.data

    def layers(self, cohort: str) -> list[Settings]:
        """The settings for one cohort, the strongest last."""
        typed = {key: value for key, value in self.settings.items() if key not in SUITE_KEYS}
        return [flatten(self.suite.set), flatten(self.suite.cohorts[cohort].set), typed]

    def task(self, cohort: str) -> type[Task]:
        name = self.suite.cohorts[cohort].task
        if ":" not in name and name not in TASKS:
            raise InputError(f"{unknown('task', name, TASKS)} A task of your own is written module:Class.")
        return load_task(name)

    @property
    def cohort_keys(self) -> set[str]:
        """The settings that some cohort of the suite has."""
        return {
            key for cohort in self.suite.cohorts for key in self.task(cohort).settings_class().model_fields
        }

    @cached_property
    def task_settings(self) -> dict[str, TaskSettings]:
        """Each cohort gets the settings that its task has. One that reaches no cohort is refused."""
        found = {}
        for cohort, experiment in self.suite.cohorts.items():
            kind = self.task(cohort).settings_class()
            own = cohort_settings([flatten(experiment.set)])
            values = cohort_settings([flatten(self.suite.defaults), *self.layers(cohort)])
            for key in values:
                known = kind.model_fields if key in own else self.cohort_keys
                if key not in known:
                    raise _reaches_nothing(key, experiment.task, known)
            found[cohort] = validated(
                kind, {key: values[key] for key in values if key in kind.model_fields}, "cohort"
            )
        return found


def _reaches_nothing(key: str, task: str, known: Iterable[str]) -> InputError:
    owners = [name for name in TASKS if key in load_task(name).settings_class().model_fields]
    if owners:
        return InputError(f"cohort.{key} is a setting of {listed(owners)}, so it does nothing for {task}.")
    return InputError(f"cohort: {unknown('key', key, known)}")


def find_data(given: Sequence[Path]) -> tuple[Path, ...]:
    paths = tuple(path.expanduser() for path in given or [Path(os.environ.get("BENCH_DATA") or "data")])
    for path in paths:
        if not path.exists():
            hint = "" if given else " Give --data, or try `bench run --suite demo`, which needs none."
            raise InputError(f"There is no data at {path}.{hint}")
    return paths


def prepare_cohorts(
    request: Request, names: Sequence[str], store: Store
) -> tuple[dict[str, CohortSummary], dict[str, str]]:
    """Build or find these cohorts. Also returns the optional ones that the data lacks, with the reason."""
    request.task_settings  # noqa: B018  (a bad setting is refused before any file is read)
    data = _data(request, store)
    test_data = find_data(request.test_data) if request.test_data else ()
    summaries: dict[str, CohortSummary] = {}
    skipped: dict[str, str] = {}
    for name in names:
        task, settings = request.suite.cohorts[name].task, request.task_settings[name]
        cohort_request = CohortRequest(task, data, settings, request.reference, request.protocol, test_data)
        try:
            summaries[name] = resolve(PREPARE)(cohort_request, store.cohorts)
        except TaskUnavailableError as error:
            if not request.suite.cohorts[name].optional or len(skipped) + 1 == len(names):
                raise
            skipped[name] = str(error)
    return summaries, skipped


def _data(request: Request, store: Store) -> tuple[Path, ...]:
    if request.simulated:
        return (_simulated(request, store),)
    if request.suite.fetch and not request.data:
        return (resolve(f"visitbench_cohorts.{request.suite.fetch}:cached")(partial(print, file=sys.stderr)),)
    return find_data(request.data)


def _simulated(request: Request, store: Store) -> Path:
    folder = store.cache / f"simulated-{request.suite.simulate}-{code_digest(SIMULATE)}"
    if not folder.is_dir():
        with new_folder(folder) as draft:
            resolve(SIMULATE)(draft, request.suite.simulate, 0)
    return folder
