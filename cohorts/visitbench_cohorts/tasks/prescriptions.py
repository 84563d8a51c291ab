"""ARCI's task: a visit's drugs from those of the visits before it."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from visitbench.core.cohort import Cohort
from visitbench.core.errors import InputError
from visitbench.core.examples import Examples
from visitbench.core.ragged import Ragged, spans
from visitbench.core.schema import Schema
from visitbench.core.settings import CohortSettings
from visitbench.core.summary import CohortRequest
from visitbench_cohorts import limits
from visitbench_cohorts.drugs.mapping import MappedDrugs
from visitbench_cohorts.ledger import Ledger
from visitbench_cohorts.records import DrugRecords
from visitbench_cohorts.reference.lookup import Reference
from visitbench_cohorts.tables.categories import folded
from visitbench_cohorts.tasks.sets import first_appearances, renumbered, sets_of_pairs, unions
from visitbench_cohorts.tasks.timeline import Timeline, in_order

NEXT_VISIT = "next"
_ROWS_AT_ONCE = 1_000_000


@dataclass(frozen=True)
class Histories:
    """The visits that have drugs, in order."""

    timeline: Timeline
    drugs: Ragged
    vocabulary: tuple[str, ...]

    def keep(self, wanted: np.ndarray) -> Histories:
        visits = Timeline(self.timeline.visits[wanted])
        return Histories(visits, self.drugs.take(np.flatnonzero(wanted)), self.vocabulary)

    def places_in(self, vocabulary: tuple[str, ...]) -> np.ndarray:
        """Each drug's place in another vocabulary, or -1."""
        ours, theirs = (folded(pd.Series(drugs, dtype="str")) for drugs in (self.vocabulary, vocabulary))
        return pd.Index(theirs).get_indexer(ours).astype(np.int32)

    def drugs_of(self, visits: np.ndarray) -> tuple[str, ...]:
        return tuple(
            self.vocabulary[drug] for drug in np.flatnonzero(np.bincount(self.drugs.take(visits).values))
        )


def gather(records: DrugRecords, mapped: MappedDrugs, request: CohortRequest, ledger: Ledger) -> Histories:
    order = in_order(records.visits, request.protocol)
    rank, visits = np.argsort(order), records.rows.visit.to_numpy()

    def pairs(start: int) -> tuple[np.ndarray, np.ndarray]:
        rows = slice(start, start + _ROWS_AT_ONCE)
        drugs = mapped.meanings.take(mapped.entries[rows])
        return np.repeat(rank[visits[rows]], drugs.lengths), drugs.values

    drugs = sets_of_pairs(map(pairs, range(0, len(visits), _ROWS_AT_ONCE)), len(order))
    ledger.count("with any drug left", "visits", np.count_nonzero(drugs.lengths), len(order))
    histories = Histories(Timeline(records.visits.iloc[order]), drugs, mapped.vocabulary)
    if not request.settings.repeats:
        histories = replace(histories, drugs=first_appearances(drugs, histories.timeline.patients))
        counts = map(np.count_nonzero, (histories.drugs.lengths, drugs.lengths))
        ledger.count("with a drug new to the patient", "visits", *counts)
    return histories.keep(histories.drugs.lengths > 0)


def _predicted(timeline: Timeline, settings: CohortSettings) -> np.ndarray:
    earlier, lengths = timeline.earlier, timeline.lengths[timeline.patients]
    chosen = earlier == lengths - 1 if settings.targets == "latest" else True
    return np.flatnonzero((earlier > 0) & (lengths >= settings.min_visits) & chosen)


def _cohort(
    histories: Histories, schema: Schema, patients: np.ndarray, visits: np.ndarray, targets: Ragged | None
) -> Cohort:
    """An example for each of these visits that has an input. One past a patient's last is yet to come."""
    timeline = histories.timeline
    drugs = renumbered(histories.drugs, histories.places_in(schema.drugs))
    readable = np.flatnonzero(drugs.lengths)
    stop = np.searchsorted(readable, visits)
    lengths = np.minimum(stop - np.searchsorted(readable, timeline.starts[patients]), schema.max_history)
    patients, visits, stop, lengths = (array[lengths > 0] for array in (patients, visits, stop, lengths))
    if not len(visits):
        raise InputError("None of the drugs in the data is one that the model was trained on.")
    inputs, history = np.unique(readable[spans(stop - lengths, lengths)], return_inverse=True)

    labels = renumbered(histories.drugs, histories.places_in(schema.labels))
    seen = unions(first_appearances(labels, timeline.patients), timeline.starts[patients], visits)

    present, numbers = np.unique(patients, return_inverse=True)
    examples = Examples.of_prescriptions(
        schema,
        numbers.astype(np.int32),
        Ragged.from_lengths(lengths, history),
        drugs.take(inputs),
        seen,
        targets,
    )
    to_come = visits == (timeline.starts + timeline.lengths)[patients]
    visit_ids = pc.if_else(pa.array(to_come), NEXT_VISIT, timeline.ids("visit", visits - to_come))
    return Cohort(examples, timeline.ids("patient", timeline.starts[present]), visit_ids)


def training_cohort(
    histories: Histories, settings: CohortSettings, reference: Reference | None, ledger: Ledger
) -> Cohort:
    """`reference` is None where the drugs are not ATC classes."""
    histories = histories.keep(histories.timeline.of_patients_with(max(settings.min_visits, 2), ledger))
    timeline = histories.timeline
    visits = _predicted(timeline, settings)
    ledger.count("to predict", "visits", len(visits), len(timeline))
    reach = np.minimum(timeline.earlier[visits], settings.max_history)
    used = np.unique(spans(visits - reach, reach + 1))
    labels = histories.drugs_of(visits)
    limits.LABELS.check(len(labels))
    schema = Schema(
        task="prescriptions",
        labels=labels,
        drugs=histories.drugs_of(used),
        repeats=settings.repeats,
        max_history=settings.max_history,
        interactions=reference.interactions(labels) if reference else None,
        molecules=reference.molecules(labels) if reference else None,
    )
    sizes = histories.drugs.lengths
    ledger.statistics |= {
        "Drugs per target visit": sizes[visits].mean(),
        "Drugs per first visit": sizes[timeline.starts].mean(),
        "Input visits per example": reach.mean(),
        "Visits per patient": timeline.lengths.mean(),
    }
    targets = renumbered(histories.drugs.take(visits), histories.places_in(labels))
    return _cohort(histories, schema, timeline.patients[visits], visits, targets)


def scoring_cohort(histories: Histories, settings: CohortSettings, schema: Schema) -> Cohort:
    """The visits that training would predict, and each patient's visit to come."""
    timeline = histories.timeline
    past = _predicted(timeline, settings)
    patients = np.concatenate([timeline.patients[past], np.arange(len(timeline.starts))])
    visits = np.concatenate([past, timeline.starts + timeline.lengths])
    order = np.lexsort((visits, patients))
    return _cohort(histories, schema, patients[order], visits[order], None)
