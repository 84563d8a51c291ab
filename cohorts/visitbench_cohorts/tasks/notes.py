"""DSLAM's task: a visit's conditions from its own note and those before it."""

import pandas as pd

from visitbench.core.cohort import Cohort
from visitbench.core.errors import InputError
from visitbench.core.examples import Examples, Notes
from visitbench.core.ragged import Ragged, spans
from visitbench.core.schema import Schema
from visitbench.core.settings import Protocol
from visitbench.core.summary import CohortRequest
from visitbench_cohorts import limits
from visitbench_cohorts.ledger import Ledger
from visitbench_cohorts.records import NoteRecords
from visitbench_cohorts.tasks.cleaning import clean
from visitbench_cohorts.tasks.sets import sets_of_pairs
from visitbench_cohorts.tasks.timeline import Timeline, as_array, in_order


def gather(records: NoteRecords, protocol: Protocol, ledger: Ledger) -> Timeline:
    limits.NOTE_LENGTH.check(records.visits.text.str.len().max())
    visits = records.visits.assign(text=clean(records.visits.text, protocol))
    visits = ledger.keep("with text after cleaning", "visits", visits, visits.text != "")
    # Only ARCI's pipeline ordered visits by ID, so notes stay in time order under both protocols.
    return Timeline(visits.iloc[in_order(visits)])


def cohort_of(timeline: Timeline, schema: Schema, targets: Ragged | None) -> Cohort:
    lengths = timeline.earlier + 1
    history = Ragged.from_lengths(lengths, spans(timeline.starts[timeline.patients], lengths))
    notes = Notes.of(as_array(timeline.visits.text))
    examples = Examples.of_notes(schema, timeline.patients, history, notes, targets)
    return Cohort(examples, timeline.ids("patient", timeline.starts), as_array(timeline.visits.visit))


def training_cohort(records: NoteRecords, request: CohortRequest, ledger: Ledger) -> Cohort:
    assert records.labels is not None and records.descriptions is not None
    labels = tuple(sorted(records.descriptions))
    limits.LABELS.check(len(labels))
    descriptions = tuple(text for label in labels for text in records.descriptions[label])
    schema = Schema(task="notes", labels=labels, descriptions=descriptions)

    timeline = gather(records, request.protocol, ledger)
    timeline = Timeline(timeline.visits[timeline.of_patients_with(request.settings.min_visits, ledger)])
    rows = timeline.visits.index.get_indexer(records.labels.row)
    places = pd.Index(labels).get_indexer(records.labels.label)
    targets = sets_of_pairs([(rows[rows >= 0], places[rows >= 0])], len(timeline))
    if not len(targets.values):
        raise InputError("None of the cohort's notes has a label, so there is nothing to learn.")
    ledger.statistics |= {
        "Visits per patient": timeline.lengths.mean(),
        "Characters per note": timeline.visits.text.str.len().mean(),
        "Labels per note": targets.lengths.mean(),
    }
    return cohort_of(timeline, schema, targets)
