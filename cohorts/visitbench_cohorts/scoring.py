"""New patients, in the form that a trained model reads."""

from dataclasses import replace

import pandas as pd

from visitbench.core.assembly import assemble
from visitbench.core.events import Events
from visitbench.core.names import DRUGS, NOTE_LABELS, NOTES
from visitbench.core.new_patients import NewPatients
from visitbench.core.schema import Schema
from visitbench.core.task import CohortRequest, load_task
from visitbench_cohorts.build import by_id
from visitbench_cohorts.errors import plain_file_errors
from visitbench_cohorts.formats import recognise
from visitbench_cohorts.reading import read_records
from visitbench_cohorts.reference.lookup import Reference
from visitbench_cohorts.sources.reader import Wanted
from visitbench_cohorts.tables.categories import folded


def _respelled(events: Events, vocabulary: tuple[str, ...]) -> Events:
    """With the model's spelling of each code that it knows."""
    theirs, ours = (pd.Series(codes, dtype="str") for codes in (vocabulary, events.vocabulary))
    return events.renamed(
        folded(ours).map(dict(zip(folded(theirs), theirs, strict=True))).astype("str").fillna(ours).tolist()
    )


@plain_file_errors()
def read_patients(request: CohortRequest, schema: Schema) -> NewPatients:
    request = replace(request, settings=request.settings.model_copy(update={"min_coverage": 0}))
    task = load_task(request.task)(request.settings)
    needed, labels = (
        tuple(name for name in task.streams if (name == NOTE_LABELS) == wanted) for wanted in (False, True)
    )
    wanted = Wanted(needed, tuple(schema.streams), labels)
    records = read_records(
        recognise(request.data),
        request,
        Reference(request),
        wanted,
        by_id=by_id(task, request),
        to_come=not task.reads_own,
    )
    for name in schema.attributes:
        records.attribute(name)
    streams = dict.fromkeys(labels, Events.flags("", records.to_come & False)) | dict(records.streams)
    for name in streams.keys() - {NOTES}:
        streams[name] = _respelled(streams[name], schema.streams.get(name, schema.labels))
    found = assemble(task, replace(records, streams=streams, trained=schema), schema.inputs)
    unknown = found.unknown | (
        {DRUGS: found.unknown[DRUGS] + len(records.ledger.unmapped)} if DRUGS in found.unknown else {}
    )
    return NewPatients(
        found.cohort, found.known, tuple(records.ledger.steps), unknown, tuple(records.ledger.caveats)
    )
