"""New patients, in the form that a trained model reads."""

from dataclasses import replace

import numpy as np

from visitbench.core.assembly import assemble
from visitbench.core.events import Events
from visitbench.core.names import DRUGS, NOTE_LABELS
from visitbench.core.new_patients import NewPatients
from visitbench.core.schema import Schema
from visitbench.core.task import CohortRequest, load_task
from visitbench_cohorts.build import by_id
from visitbench_cohorts.errors import plain_file_errors
from visitbench_cohorts.formats import recognise
from visitbench_cohorts.reading import as_trained, read_records
from visitbench_cohorts.reference.lookup import Reference
from visitbench_cohorts.sources.reader import Wanted


@plain_file_errors()
def read_patients(request: CohortRequest, schema: Schema) -> NewPatients:
    request = replace(request, settings=request.settings.model_copy(update={"min_coverage": 0}))
    task = load_task(request.task)(request.settings)
    needed = tuple(name for name in task.streams if name != NOTE_LABELS)
    labels = tuple(name for name in task.streams if name == NOTE_LABELS)
    wanted = Wanted(needed, tuple(schema.streams), labels)
    records = read_records(
        recognise(request.data),
        request,
        Reference(request),
        wanted,
        by_id=by_id(task, request),
        to_come=not task.reads_own,
    )
    streams = dict.fromkeys(labels, Events.flags("", np.zeros(len(records), bool))) | dict(records.streams)
    records = as_trained(replace(records, streams=streams, new_patients=True), schema)
    found = assemble(task, records, schema.inputs)
    unknown = dict(found.unknown)
    if DRUGS in unknown:
        unknown[DRUGS] += len(records.ledger.unmapped)
    return NewPatients(
        found.cohort, found.known, tuple(records.ledger.steps), unknown, tuple(records.ledger.caveats)
    )
