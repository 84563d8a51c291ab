"""From a request to a cohort and its summary."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from visitbench.core.assembly import assemble
from visitbench.core.cohort import OUTSIDE, TIME, Cohort
from visitbench.core.errors import InputError, TaskUnavailableError, unknown
from visitbench.core.fingerprints import Stamp, digest_of
from visitbench.core.names import CODES, STREAMS
from visitbench.core.records import Records, plain_name
from visitbench.core.summary import CohortSummary, Wording
from visitbench.core.task import TASKS, CohortRequest, Task, load_task
from visitbench_cohorts.formats import Source, recognise
from visitbench_cohorts.reading import read_records
from visitbench_cohorts.reference.lookup import Reference
from visitbench_cohorts.second_source import add_test_data
from visitbench_cohorts.sources.reader import Wanted

_SHOWN = 10
_SHORTCUTS = {
    "id order": "orders visits by ID, not time",
    "stop-words": "cleans notes as DSLAM's authors did",
    "one split": "repeats one split with several seeds",
}


def by_id(task: Task, request: CohortRequest) -> bool:
    return request.protocol == "published" and "id order" in task.published


def _read(
    task: Task, request: CohortRequest, source: Source, reference: Reference
) -> tuple[Records, list[str]]:
    named = [
        name.lower() if name.lower() in STREAMS else name
        for name in request.settings.inputs or task.inputs or ()
    ]
    wanted = Wanted(task.streams, tuple(name for name in named if name in STREAMS), () if named else CODES)
    records = read_records(source, request, reference, wanted, by_id=by_id(task, request))
    return records, _inputs(named, records)


def records_for(task: Task, request: CohortRequest) -> tuple[Records, list[str]]:
    """The records that a task is given, and the inputs that models are offered."""
    return _read(task, request, recognise(request.data), Reference(request))


def build_cohort(
    request: CohortRequest, source: Source, stamps: Mapping[Path, Stamp]
) -> tuple[Cohort, CohortSummary]:
    task, reference = load_task(request.task)(request.settings), Reference(request)
    records, inputs = _read(task, request, source, reference)
    cohort = assemble(task, records, inputs).cohort
    if task.drug_labels and records.ledger.coverage is not None:
        labels = cohort.schema.labels
        knowledge = {"interactions": reference.interactions(labels), "molecules": reference.molecules(labels)}
        cohort = replace(
            cohort, examples=replace(cohort.examples, schema=cohort.schema.model_copy(update=knowledge))
        )
    if request.test_data:
        try:
            wanted = Wanted(task.streams, tuple(cohort.schema.streams))
            other = read_records(
                recognise(request.test_data), request, reference, wanted, by_id=by_id(task, request)
            )
            cohort = add_test_data(task, cohort, records.ledger, other)
        except InputError as error:
            raise type(error)(f"--test-data: {error}") from None
    return cohort, _summary(request, task, records, cohort, stamps)


def _inputs(named: list[str], records: Records) -> list[str]:
    if not named:
        if present := [name for name in CODES if name in records.streams]:
            return present
        raise TaskUnavailableError(
            "The data has no drugs, diagnoses or procedures. Name attributes to read with cohort.inputs."
        )
    attributes = {plain_name(name): name for name in records.attributes}
    for name in named:
        if name not in STREAMS and plain_name(name) not in attributes:
            raise InputError(
                f"cohort.inputs: {unknown('stream or attribute', name, [*STREAMS, *records.attributes])}"
            )
    return sorted({name if name in STREAMS else attributes[plain_name(name)] for name in named})


def _summary(
    request: CohortRequest, task: Task, records: Records, cohort: Cohort, stamps: Mapping[Path, Stamp]
) -> CohortSummary:
    ledger, examples, schema = records.ledger, cohort.examples, cohort.schema
    roles: dict[str, list[str]] = {}
    for path, role in ledger.files.items():
        roles.setdefault(role, []).append(stamps[path].digest)
    codes = {*schema.labels, *(code for vocabulary in schema.streams.values() for code in vocabulary)}
    sentence = task.sentence(records)
    if request.task not in TASKS:
        sentence += f" This was version {task.version} of the task."
    return CohortSummary(
        digest=cohort.digest,
        task=request.task,
        objective=task.objective,
        wording=Wording(
            target=task.target,
            label=task.label,
            methods=(sentence, *ledger.methods),
            published=" and ".join(_SHORTCUTS[shortcut] for shortcut in task.published),
        ),
        source=ledger.source,
        files={
            role: found[0] if len(found) == 1 else digest_of(sorted(found))
            for role, found in sorted(roles.items())
        },
        patients=len(cohort.patient_ids),
        examples=len(examples),
        labels=len(schema.labels),
        positives=len(examples.known_targets.values),
        steps=tuple(ledger.steps),
        inputs=schema.inputs,
        attributes=tuple(name for name in cohort.facts if name not in (TIME, OUTSIDE)),
        statistics=ledger.statistics
        | {"Input visits per example": examples.history.lengths.clip(max=schema.max_history).mean()},
        simulated=ledger.simulated,
        full_release=ledger.full_release,
        dated=records.dated,
        shifted=records.shifted,
        caveats=tuple(ledger.caveats),
        names={code: name for code, name in ledger.names.items() if code in codes},
        coverage=ledger.coverage,
        unmapped=dict(sorted(ledger.unmapped.items(), key=lambda item: -item[1])[:_SHOWN]),
    )
