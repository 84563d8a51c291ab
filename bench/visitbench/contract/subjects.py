"""From what a user typed after `bench check` to the checks of that model or task."""

import inspect
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from visitbench.contract import planted_records
from visitbench.contract.checks import check_model
from visitbench.contract.fitting import quick_settings
from visitbench.contract.task_checks import check_task
from visitbench.contract.verdicts import Verdict
from visitbench.core.errors import InputError
from visitbench.core.loading import load, resolve
from visitbench.core.names import STREAMS
from visitbench.core.task import TASKS, CohortRequest, Task, load_task
from visitbench.planning.entrants import Terms, check_keys, class_of
from visitbench.planning.request import find_data
from visitbench.planning.settings import COHORT, Settings, cohort_settings, parse_model
from visitbench.planning.suite import validated

Say = Callable[[str], None]


def is_task(name: str) -> bool:
    if ":" not in (reference := parse_model(name)[0]):
        return name in TASKS
    found = load(reference, "model or task")
    return inspect.isclass(found) and issubclass(found, Task)


def model_verdicts(name: str, settings: Settings, say: Say) -> Iterator[Verdict]:
    model_class = class_of(name)
    quick = quick_settings(model_class)
    check_keys(settings, [name])
    config = Terms([settings], [quick]).configure(name).config
    model_class.footprint(model_class.config_class()(**config))
    shown = ", ".join(f"{key}={value}" for key, value in config.items() if key in quick)
    say(f"Checking {name} on invented patients" + (f", with {shown}." if shown else "."))
    return check_model(model_class, config)


def task_verdicts(
    name: str, settings: Settings, data: Sequence[Path], reference: Path | None, say: Say
) -> Iterator[Verdict]:
    if others := [key for key in settings if not key.startswith(COHORT)]:
        raise InputError(f"A task's settings are written cohort.KEY, not '{others[0]}'.")
    task_class = load_task(name)
    task = task_class(validated(task_class.settings_class(), cohort_settings([settings]), "cohort"))
    say(f"Checking {name} on {'your' if data else 'invented'} records.")
    if data:
        request = CohortRequest(name, find_data(data), task.settings, reference)
        return check_task(task, *resolve("visitbench_cohorts.build:records_for")(task, request))
    records = planted_records.records()
    return check_task(task, records, [*STREAMS, *records.attributes])
