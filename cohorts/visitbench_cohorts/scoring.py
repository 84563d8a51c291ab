"""New patients, in the form that a trained model reads."""

from dataclasses import replace

from visitbench.core.cohort import NewPatients
from visitbench.core.schema import Schema
from visitbench.core.summary import CohortRequest
from visitbench_cohorts.drugs.mapping import map_drugs
from visitbench_cohorts.errors import plain_file_errors
from visitbench_cohorts.formats import recognise
from visitbench_cohorts.sources.reader import reader_for
from visitbench_cohorts.tasks import notes, prescriptions


@plain_file_errors()
def read_patients(request: CohortRequest, schema: Schema) -> NewPatients:
    settings = request.settings.model_copy(update={"repeats": schema.repeats, "min_coverage": 0})
    request = replace(request, task=schema.task, settings=settings)
    reader = reader_for(recognise(request.data), request)
    if schema.task == "notes":
        timeline = notes.gather(reader.notes(labelled=False), request.protocol, reader.ledger)
        return NewPatients(notes.cohort_of(timeline, schema, None), tuple(reader.ledger.steps))
    records = reader.prescriptions()
    mapped = map_drugs(records.rows, settings, request.protocol, reader.reference, reader.ledger)
    histories = prescriptions.gather(records, mapped, request, reader.ledger)
    unknown = int((histories.places_in(schema.drugs) < 0).sum()) + len(mapped.unmapped)
    cohort = prescriptions.scoring_cohort(histories, settings, schema)
    return NewPatients(cohort, tuple(reader.ledger.steps), unknown)
