"""Check a request from end to end and lay out its searches, before anything trains."""

from dataclasses import dataclass
from itertools import product
from pathlib import Path

from visitbench.core.errors import InputError
from visitbench.core.summary import CohortSummary
from visitbench.evaluation.splits import require_patients
from visitbench.sweep.cell import Cell
from visitbench.sweep.entrants import Entrant, check_keys, enter, task_of
from visitbench.sweep.predictions import read_cohort
from visitbench.sweep.records import CohortRecord, RunRecord
from visitbench.sweep.request import Request, prepare_cohorts
from visitbench.sweep.settings import flatten
from visitbench.sweep.store import Store
from visitbench.sweep.suite import suite_name


@dataclass(frozen=True)
class Plan:
    run: RunRecord
    cells: list[Cell]


def make_plan(request: Request, store: Store) -> Plan:
    suite, entrants = request.suite, _entrants(request)
    summaries, skipped = prepare_cohorts(request, list(entrants), store)
    for name, summary in summaries.items():
        entrants[name] = [entrant.on(read_cohort(store, summary.digest).schema) for entrant in entrants[name]]
    run = RunRecord(
        name=request.run_name,
        suite=suite_name(request.suite_name),
        protocol=request.protocol,
        seed=suite.seed,
        search=suite.search,
        trials=suite.trials,
        cohorts=[_admit(request, name, found, entrants[name], store) for name, found in summaries.items()],
        skipped=skipped,
    )
    _require_asked_models(request, run)
    _require_same_data(request, run, store)
    cells = [
        Cell(run, cohort, entrant, split, suite.search_batch)
        for cohort in run.cohorts
        for entrant in entrants[cohort.name]
        if entrant.record.name not in cohort.left_out
        for split in range(cohort.splits)
    ]
    run.cells = [cell.record for cell in cells]
    return Plan(run, cells)


def _entrants(request: Request) -> dict[str, list[Entrant]]:
    """Each cohort's models. `--models` replaces the suite's lists, each model going to its own task."""
    suite, entrants = request.suite, {}
    defaults, listed = flatten(suite.defaults), [name for e in suite.cohorts.values() for name in e.models]
    for name in request.models:
        if all(task_of(name) != experiment.task for experiment in suite.cohorts.values()):
            raise InputError(f"{name} is a model for {task_of(name)}, and this suite has no such cohort.")
    for cohort, experiment in suite.cohorts.items():
        for layer in (defaults, *request.layers(cohort)):
            check_keys(layer, [*request.models, *listed])
        for name in () if request.models else experiment.models:
            if task_of(name) != experiment.task:
                raise InputError(
                    f"{name} is a model for {task_of(name)}, but '{cohort}' is {experiment.task}."
                )
        names = [name for name in request.models or experiment.models if task_of(name) == experiment.task]
        if names:
            layers, search = request.layers(cohort), suite.search != "none"
            entrants[cohort] = [
                enter(name, layers, defaults, search, request.protocol) for name in dict.fromkeys(names)
            ]
    return entrants


def _admit(
    request: Request, name: str, summary: CohortSummary, entrants: list[Entrant], store: Store
) -> CohortRecord:
    require_patients(summary.patients)
    schema = read_cohort(store, summary.digest).schema
    left_out = {entrant.record.name: reason for entrant in entrants if (reason := entrant.why_not(schema))}
    return CohortRecord(
        name=name,
        splits=request.splits or request.suite.cohorts[name].splits,
        settings=request.cohort_request(name, ()).settings,
        summary=summary,
        models=[entrant.record for entrant in entrants if entrant.record.name not in left_out],
        left_out=left_out,
    )


def _require_asked_models(request: Request, run: RunRecord) -> None:
    admitted = {model.name for cohort in run.cohorts for model in cohort.models}
    reasons = {name: reason for cohort in run.cohorts for name, reason in cohort.left_out.items()}
    for name in request.models or ([] if admitted else reasons):
        if name not in admitted:
            reason = reasons.get(name) or f"has no cohort. {next(iter(run.skipped.values())).rstrip('.')}"
            raise InputError(f"{name} {reason}.")


def _require_same_data(request: Request, run: RunRecord, store: Store) -> None:
    """A folder's tables are only replaced by a run on the same data under the same protocol."""
    folder, advice = store.out / run.name, "Give this run its own folder with --name."
    if (earlier := store.run(run.name)) is None:
        if run.name not in store.run_names() and folder.exists() and not _replaceable(folder):
            raise InputError(f"{folder} already holds files that this store did not write. {advice}")
        return
    if earlier.protocol != run.protocol:
        raise InputError(f"{folder} holds results under the {earlier.protocol} protocol. {advice}")
    resimulated = request.simulated and all(cohort.summary.simulated for cohort in earlier.cohorts)
    pairs = list(product(earlier.cohorts, run.cohorts))
    alike = [(old, new) for old, new in pairs if old.summary.task == new.summary.task]
    if not (resimulated or any(_same_data(old, new) for old, new in alike or pairs)):
        raise InputError(f"{folder} holds results on other data. {advice}")


def _same_data(old: CohortRecord, new: CohortRecord) -> bool:
    before, now = (set(cohort.summary.files.values()) for cohort in (old, new))
    if old.summary.task != new.summary.task:
        return bool(before & now)
    # A setting, such as the ICU filter, can change which of a release's files are read.
    nested = old.settings != new.settings and (before < now or now < before)
    return old.summary.digest == new.summary.digest or before == now or nested


def _replaceable(folder: Path) -> bool:
    return folder.is_dir() and not any(folder.iterdir())
