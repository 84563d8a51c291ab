"""From what a user typed after `bench check` to the checks of that model or task."""

import inspect
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from visitbench.contract import planted_records
from visitbench.contract.checks import check_model
from visitbench.contract.devices import compare_devices
from visitbench.contract.fitting import quick_settings
from visitbench.contract.task_checks import check_task
from visitbench.contract.verdicts import Verdict
from visitbench.core.errors import InputError
from visitbench.core.loading import load, resolve
from visitbench.core.names import STREAMS
from visitbench.core.task import TASKS, CohortRequest, Task, load_task
from visitbench.planning.catalog import MODELS
from visitbench.planning.entrants import Terms, check_keys, class_of, trained
from visitbench.planning.request import find_data
from visitbench.planning.settings import COHORT, Settings, cohort_settings, parse_model
from visitbench.planning.suite import validated

Say = Callable[[str], None]
_SMALL_ENCODER = "google/bert_uncased_L-2_H-128_A-2"


def is_task(name: str) -> bool:
    if ":" not in (reference := parse_model(name)[0]):
        return name in TASKS
    found = load(reference, "model or task")
    return inspect.isclass(found) and issubclass(found, Task)


def _on_device(name: str, settings: Settings, device: str) -> Verdict:
    def compare() -> None:
        model_class = class_of(name)
        brief = quick_settings(model_class) | {"epochs": 2, "encoder": _SMALL_ENCODER}
        compare_devices(model_class, Terms([settings], [brief]).configure(name).config, device)

    return Verdict.of(f"{name} trains, saves and loads on {device} as on the CPU", compare)


def all_verdicts(settings: Settings, device: str) -> Iterator[Verdict]:
    """Every built-in model, briefly. The notes models get a small encoder unless one is set."""
    check_keys(settings, list(MODELS))
    return (_on_device(name, settings, device) for name in trained(MODELS))


def model_verdicts(name: str, settings: Settings, device: str, say: Say) -> Iterator[Verdict]:
    model_class = class_of(name)
    quick = quick_settings(model_class)
    check_keys(settings, [name])
    config = Terms([settings], [quick]).configure(name).config
    model_class.footprint(model_class.config_class()(**config))
    shown = ", ".join(f"{key}={value}" for key, value in config.items() if key in quick)
    say(f"Checking {name} on invented patients" + (f", with {shown}." if shown else "."))
    yield from check_model(model_class, config)
    if device != "cpu":
        yield _on_device(name, settings, device)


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
        records, inputs = resolve("visitbench_cohorts.build:records_for")(task, request)
        return check_task(task, records, inputs, invented=False)
    records = planted_records.records()
    return check_task(task, records, [*STREAMS, *records.attributes], invented=True)
