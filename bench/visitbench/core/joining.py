"""Two cohorts with one schema as one, for testing on another data set."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from visitbench.core.cohort import OUTSIDE, Cohort
from visitbench.core.notes import Notes
from visitbench.core.ragged import Ragged


def subset(cohort: Cohort, rows: np.ndarray) -> Cohort:
    examples = cohort.examples.take(rows)
    present, patients = np.unique(examples.patients, return_inverse=True)
    return Cohort(
        replace(examples, patients=patients),
        cohort.patient_ids.take(present),
        cohort.visit_ids.take(rows),
        {name: values.take(rows) for name, values in cohort.facts.items()},
    )


def _facts(name: str, *cohorts: Cohort) -> pa.Array:
    """An attribute that is text in either is text in both."""
    types = {cohort.facts[name].type for cohort in cohorts if name in cohort.facts}
    kind = types.pop() if len(types) == 1 else pa.large_string()
    parts = [cohort.facts.get(name, pa.nulls(len(cohort.examples))).cast(kind) for cohort in cohorts]
    joined = pa.concat_arrays(parts)
    return joined.fill_null(np.nan) if pa.types.is_floating(kind) else joined


def with_test_data(training: Cohort, test: Cohort) -> Cohort:
    first, second = training.examples, test.examples
    later_history = Ragged(second.history.offsets, second.history.values + len(first.times))
    examples = replace(
        first,
        patients=np.concatenate([first.patients, second.patients + len(training.patient_ids)]),
        history=Ragged.joined([first.history, later_history]),
        times=np.concatenate([first.times, second.times]),
        seen=Ragged.joined([first.seen, second.seen]),
        targets=Ragged.joined([first.known_targets, second.known_targets]),
        codes={name: Ragged.joined([codes, second.codes[name]]) for name, codes in first.codes.items()},
        notes=Notes.of(pa.concat_arrays([e.notes.corpus.texts.take(e.notes.rows) for e in (first, second)])),
        attributes={name: np.append(own, second.attributes[name]) for name, own in first.attributes.items()},
    )
    facts = {name: _facts(name, training, test) for name in training.facts | test.facts}
    facts[OUTSIDE] = pa.array(np.repeat([0.0, 1.0], [len(first), len(second)]))
    return Cohort(
        examples,
        pa.concat_arrays([training.patient_ids, test.patient_ids]),
        pa.concat_arrays([training.visit_ids, test.visit_ids]),
        facts,
    )
