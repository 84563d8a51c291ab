"""From a task's cases to a cohort: each example gets the inputs that were known at its moment."""

from bdb import BdbQuit
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from visitbench.core import limits
from visitbench.core.attributes import as_arrow, input_attributes
from visitbench.core.cohort import TIME, Cohort
from visitbench.core.errors import InputError, type_and_place
from visitbench.core.events import Events
from visitbench.core.examples import Examples
from visitbench.core.names import DRUGS, NOTES, STREAMS
from visitbench.core.notes import Notes
from visitbench.core.ragged import Ragged
from visitbench.core.records import DAY, Records
from visitbench.core.schema import Schema
from visitbench.core.task import Cases, Task
from visitbench.core.windows import count_cut, readings, union, window


@dataclass(frozen=True)
class Assembled:
    cohort: Cohort
    known: np.ndarray
    """Whether each example's target is known. In training all are."""
    unknown: dict[str, int] = field(default_factory=dict)
    """By stream, and for `targets`: how many different codes a trained model's vocabulary lacks."""


def assemble(task: Task, records: Records, inputs: Sequence[str]) -> Assembled:
    """The cohort, with vocabularies of its own or with those of a trained model."""
    cases, trained = _checked(task, _built(task, records), len(records)), records.trained
    streams = {name: cases.streams.get(name) or records.streams[name] for name in STREAMS if name in inputs}
    unknown = {}
    if trained:
        unknown = {
            name: _lacking(streams[name], codes) for name, codes in trained.streams.items() if name != NOTES
        }
        streams |= {name: streams[name].within(trained.streams[name]) for name in unknown}

    own = _own_visits(task, records, cases, streams if trained else {})
    moments = records.visits[task.moment].to_numpy()[own]
    windows = _windows(task, records, streams, own, moments)
    schema = trained or _schema(task, records, cases, streams, windows, own)
    history = _history(task, records, list(windows.values()), own)
    _count_cuts(records, streams, own, moments)

    is_own, cutoff = history.values == own[history.owners], moments[history.owners]
    cutoffs = {
        name: np.where(is_own, np.inf if name in task.reads_own else -np.inf, cutoff) for name in streams
    }
    streams |= {name: streams[name].within(codes) for name, codes in schema.streams.items() if name != NOTES}
    read = readings(history, streams, cutoffs)
    categories, attributes = input_attributes(task, records, own, [n for n in inputs if n not in STREAMS])

    present, patients = np.unique(records.patients[own], return_inverse=True)
    times = records.visits.start.to_numpy() / (DAY if records.dated else 1)
    texts = records.texts if cases.texts is None else cases.texts
    examples = Examples(
        schema=trained or schema.model_copy(update={"attributes": categories}),
        patients=patients.astype(np.int32),
        history=read.history,
        times=times[read.visits],
        seen=records.had(cases.had.within(schema.labels), own) if cases.had else Ragged.empty(len(own)),
        targets=cases.targets.within(schema.labels).codes.take(own),
        notes=_joined(texts, read.codes.pop(NOTES), records.published) if NOTES in streams else Notes.of([]),
        codes=read.codes,
        attributes=attributes,
    )
    if trained:
        unknown["targets"] = len(set(_codes_of(cases.targets, own)) - set(trained.labels))
    facts = {TIME: pa.array(times[own])} | {
        name: as_arrow(values).take(own) for name, values in records.attributes.items()
    }
    patient_ids = as_arrow(records.visits.patient).take(records.firsts[present])
    cohort = Cohort(examples, patient_ids, as_arrow(records.visits.visit).take(own), facts)
    return Assembled(cohort, cases.examples[own], unknown)


def _built(task: Task, records: Records) -> Cases:
    try:
        return task.build(records)
    except (InputError, BdbQuit):
        raise
    except Exception as error:
        raise InputError(
            f"{type(task).__name__}.build raised {type_and_place(error)}. `bench check` runs it on invented "
            "records, and shows the whole error."
        ) from error


def _checked(task: Task, cases: Cases, visits: int) -> Cases:
    name = type(task).__name__
    if not (isinstance(cases, Cases) and isinstance(cases.targets, Events)):
        raise InputError(f"{name}.build must return Cases, whose targets are Events.")
    examples = np.asarray(cases.examples)
    if examples.dtype != bool or examples.shape != (visits,) or len(cases.targets.codes) != visits:
        raise InputError(f"{name}.build must give a boolean and a target for each of the {visits:,} visits.")
    if task.objective == "binary" and len(cases.targets.vocabulary) != 1:
        raise InputError(f"{name}'s objective is binary, so its targets must have one label.")
    return replace(cases, examples=examples)


def _lacking(events: Events, vocabulary: Sequence[str]) -> int:
    return len(set(events.vocabulary) - set(vocabulary))


def _own_visits(task: Task, records: Records, cases: Cases, streams: dict[str, Events]) -> np.ndarray:
    """The visits that become examples. What is offered to models never changes them."""
    wanted = cases.examples & ~records.to_come
    if records.new_patients:
        wanted = wanted | records.to_come | (False if cases.scored is None else cases.scored)
    own = np.flatnonzero(wanted)
    if task.reads_own or not len(own):
        return _some(own)
    needed = [streams.get(name) or cases.streams.get(name) or records.streams[name] for name in task.streams]
    opens = np.min([events.bounds()[0] for events in needed], axis=0) if task.skips_empty else None
    readable = _window(records, own, records.visits[task.moment].to_numpy()[own], opens, 1).lengths > 0
    if streams and not readable.any():
        raise InputError(
            f"None of the {' or '.join(task.streams)} in the data is one that the model was trained on."
        )
    if not readable.all():
        records.ledger.count("with an earlier visit to read", "visits", readable.sum(), len(own))
    return own[readable]


def _some(own: np.ndarray) -> np.ndarray:
    if not len(own):
        raise InputError("The cohort is empty: the task chose no visit.")
    return own


def _window(
    records: Records, own: np.ndarray, moments: np.ndarray, opens: np.ndarray | None, size: int
) -> Ragged:
    return window(records, own, moments, np.full(len(records), -np.inf) if opens is None else opens, size)


def _windows(
    task: Task, records: Records, streams: dict[str, Events], own: np.ndarray, moments: np.ndarray
) -> dict[str, Ragged]:
    """The earlier visits to read each stream from. One stream's do not depend on the rest."""
    size = task.settings.max_history
    if not (task.skips_empty and streams):
        return dict.fromkeys(streams or [""], _window(records, own, moments, None, size))
    windows = {}
    for name, events in streams.items():
        windows[name] = found = _window(records, own, moments, events.bounds()[0], size)
        if task.forgets_in_blocks and size >= 64:
            surplus = np.maximum(records.before(events.counts > 0)[own] - size, 0)
            block = size // 4
            forgotten = block * np.ceil(surplus / block)
            windows[name] = found.where(found.remaining < (size + surplus - forgotten)[found.owners])
    return windows


def _history(task: Task, records: Records, windows: list[Ragged], own: np.ndarray) -> Ragged:
    """All of the windows, then the example's own visit. One with nothing to read gets the visit before."""
    history = union(list(dict.fromkeys(windows)), len(records))
    added = np.ones(len(own), int) if task.reads_own else (history.lengths == 0).astype(int)
    last = Ragged.from_lengths(added, (own if task.reads_own else own - 1)[added > 0])
    return union([history, last], len(records)) if added.any() else history


def _codes_of(events: Events, visits: np.ndarray) -> list[str]:
    present = np.bincount(events.codes.take(np.unique(visits)).values, minlength=len(events.vocabulary))
    return [events.vocabulary[code] for code in np.flatnonzero(present)]


def _schema(
    task: Task,
    records: Records,
    cases: Cases,
    streams: dict[str, Events],
    windows: dict[str, Ragged],
    own: np.ndarray,
) -> Schema:
    found = _codes_of(cases.targets, own)
    if not found:
        raise InputError(f"None of the cohort's examples has a {task.label}, so there is nothing to learn.")
    labels = tuple(found) if task.objective == "sets" else cases.targets.vocabulary
    limits.LABELS.check(len(labels))
    vocabularies: dict[str, tuple[str, ...]] = {}
    for name, events in streams.items():
        visits = np.concatenate([windows[name].values, own if name in task.reads_own else own[:0]])
        codes = [] if name == NOTES else _codes_of(events, visits)
        vocabularies[name] = tuple(sorted({*codes, *(labels if name == DRUGS and task.drug_labels else ())}))
    described = NOTES in streams
    return Schema(
        objective=task.objective,
        labels=labels,
        streams=vocabularies,
        drug_labels=task.drug_labels,
        repeats=cases.repeats,
        max_history=task.settings.max_history + bool(task.reads_own),
        reads_own=tuple(name for name in streams if name in task.reads_own) if task.reads_own else None,
        skips_empty=task.skips_empty,
        descriptions=tuple(
            text for label in labels if described for text in records.descriptions.get(label, [label])
        ),
    )


def _count_cuts(records: Records, streams: dict[str, Events], own: np.ndarray, moments: np.ndarray) -> None:
    for name, events in streams.items():
        if count := count_cut(records, events, own, moments):
            records.ledger.statistics[
                f"{name.capitalize()} cut for coming after a later example's moment"
            ] = count


def _joined(texts: pd.Series, notes: Ragged, published: bool) -> Notes:
    """Each reading's notes as one text. The published protocol's texts are bare lists of words."""
    parts = pa.LargeListArray.from_arrays(notes.offsets, as_arrow(texts).take(notes.values))
    if (notes.lengths == 1).all():
        return Notes.of(parts.values)
    return Notes.of(pc.binary_join(parts, pa.scalar(" " if published else "\n\n", pa.large_string())))
