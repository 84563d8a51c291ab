"""The task contract: an example's inputs hold nothing that it may not read."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from visitbench.contract.verdicts import ContractError, Verdict
from visitbench.core.assembly import assemble
from visitbench.core.cohort import Cohort
from visitbench.core.events import Events
from visitbench.core.ledger import Ledger
from visitbench.core.names import NOTES
from visitbench.core.ragged import Ragged
from visitbench.core.records import Records
from visitbench.core.task import Task

_ROUNDS, _COMPARED = 4, 300


def _cohort(task: Task, records: Records, inputs: Sequence[str]) -> Cohort:
    """From a copy, since a task may change what it is given."""
    copy = replace(
        records,
        visits=records.visits.copy(),
        attributes=records.attributes.copy(),
        streams=dict(records.streams),
        ledger=Ledger(),
    )
    return assemble(task, copy, inputs).cohort


def _rows(cohort: Cohort) -> dict[tuple[str, str], int]:
    patients = cohort.patient_ids.take(cohort.examples.patients).to_pylist()
    return {ids: row for row, ids in enumerate(zip(patients, cohort.visit_ids.to_pylist(), strict=True))}


def _inputs(cohort: Cohort, row: int) -> dict[str, object]:
    """By name, since vocabularies change with the data."""
    examples = cohort.examples
    schema = cohort.schema
    visits = cohort.examples.history[row]
    found: dict[str, object] = {"times": examples.times[visits].tolist()}
    for name, codes in examples.codes.items():
        found[name] = [[schema.streams[name][code] for code in codes[visit]] for visit in visits]
    if NOTES in schema.streams:
        found[NOTES] = [examples.notes[visit] for visit in visits]
    for name, categories in schema.attributes.items():
        value = examples.attributes[name][row]
        if np.isnan(value):
            found[name] = None
        else:
            found[name] = categories[int(value)] if categories else value
    return found


def _scrambled(task: Task, records: Records, chosen: np.ndarray, rng: np.random.Generator) -> Records:
    """With other content wherever the example at each patient's chosen visit may not read."""
    own = chosen[records.patients]
    moment, place = records.visits[task.moment].to_numpy()[own], np.arange(len(records))
    streams = {}
    for name, events in records.streams.items():
        visits, codes = events.codes.owners, events.codes.values.copy()
        readable = np.where(
            visits == own[visits],
            name in task.reads_own,
            (visits < own[visits]) & (events.times <= moment[visits]),
        )
        if name == NOTES:
            codes[~readable] = rng.permutation(codes[~readable])
            streams[name] = replace(events, codes=Ragged(events.codes.offsets, codes))
        else:
            codes[~readable] = rng.integers(max(1, len(events.vocabulary)), size=(~readable).sum())
            # A changed event must not stand in for the same code given in time, so the earliest is kept.
            streams[name] = Events.of(events.vocabulary, [(visits, codes, events.times)], len(records))
    ended = (place < own) & (records.visits.end.to_numpy() <= moment)
    hidden = np.flatnonzero(~np.where(place == own, bool(task.reads_own), ended))
    attributes = records.attributes.copy()
    for name in attributes.columns.difference(list(records.constant)):
        attributes.loc[hidden, name] = attributes[name].array[rng.permutation(hidden)]
    delay = np.where(place > own, rng.random(), 0)
    visits_moved = records.visits.assign(start=records.visits.start + delay, end=records.visits.end + delay)
    return replace(records, visits=visits_moved, streams=streams, attributes=attributes)


def _repeats(task: Task, records: Records, inputs: Sequence[str]) -> None:
    if _cohort(task, records, inputs).digest != _cohort(task, records, inputs).digest:
        raise ContractError("The same records gave two different cohorts.")


def _blind(task: Task, records: Records, inputs: Sequence[str]) -> None:
    rng, cohort, compared = np.random.default_rng(0), _cohort(task, records, inputs), 0
    rows = _rows(cohort)
    ids = list(zip(records.visits.patient, records.visits.visit, strict=True))
    examples = np.flatnonzero([visit in rows for visit in ids])
    for _ in range(_ROUNDS):
        chosen, shuffled = records.firsts.copy(), rng.permutation(examples)
        chosen[records.patients[shuffled]] = shuffled
        changed = _cohort(task, _scrambled(task, records, chosen, rng), inputs)
        changed_rows = _rows(changed)
        for visit in [ids[at] for at in chosen if ids[at] in rows and ids[at] in changed_rows][:_COMPARED]:
            before = _inputs(cohort, rows[visit])
            after = _inputs(changed, changed_rows[visit])
            if moved := [name for name in before if before[name] != after[name]]:
                raise ContractError(
                    f"An example's inputs change with what it may not read: {', '.join(moved)}."
                )
            compared += 1
    if not compared:
        raise ContractError("No example was still one after the change, so nothing could be compared.")


def check_task(task: Task, records: Records, inputs: Sequence[str], invented: bool) -> Iterator[Verdict]:
    """If the task cannot build a cohort at all, only that is reported."""
    yield (first := Verdict.of("builds a cohort", partial(_cohort, task, records, inputs), invented))
    if not first.problem:
        yield Verdict.of("builds the same cohort twice", partial(_repeats, task, records, inputs), invented)
        yield Verdict.of(
            "gives an example nothing that it may not read", partial(_blind, task, records, inputs), invented
        )
