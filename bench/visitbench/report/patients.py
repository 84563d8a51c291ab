"""What `bench predict` and `bench explain` say about the patients that they scored."""

from pathlib import Path

import numpy as np
import pyarrow.compute as pc

from visitbench.core.errors import InputError
from visitbench.core.new_patients import NewPatients
from visitbench.core.records import NEXT_VISIT
from visitbench.core.words import counted
from visitbench.report.caveats import data_caveats
from visitbench.report.explanation import Case, write_explanation
from visitbench.results.trained import Say, Trained

_CODES = {"drugs": "drug", "diagnoses": "diagnosis", "procedures": "procedure", "targets": "true label"}


def scoring_summary(trained: Trained, new: NewPatients) -> list[str]:
    patients = new.cohort
    coming = 0
    if patients.schema.reads_own is None:
        coming = pc.sum(pc.equal(patients.visit_ids, NEXT_VISIT)).as_py()
    visits = counted(len(patients.examples) - coming, "recorded visit")
    if coming:
        visits += f" and {counted(coming, 'visit')} to come (named {NEXT_VISIT})"
    lines = [
        f"Scored {visits} of {counted(len(patients.patient_ids), 'patient')} with {trained.entrant.name}, "
        f"trained on split {trained.split} of {trained.cohort.name}. The truth is known for "
        f"{counted(int(new.known.sum()), 'visit')}."
    ]
    lines += [
        f"Kept only {step.unit} {step.name}: {step.dropped:,} left out." for step in new.steps if step.dropped
    ]
    lines += [
        f"Left out {counted(count, f'unknown {_CODES[name]}')}."
        for name, count in new.unknown.items()
        if count
    ]
    lines += [f"About these patients: {caveat}" for caveat in new.caveats]
    return lines + [
        f"About the training data: {caveat}" for caveat in data_caveats(trained.results.run, trained.cohort)
    ]


def _role(trained: Trained, row: int) -> str:
    sides = {
        "a test": trained.entry.split.test,
        "a validation": trained.entry.split.valid,
        "a training": trained.entry.split.train,
    }
    return next((side for side, rows in sides.items() if row in rows), "an unused")


def explain_patient(path: Path, trained: Trained, new: NewPatients | None, row: int, say: Say) -> None:
    """`row` is an example of the new patients, or else of the model's own cohort."""
    cohort = new.cohort if new else trained.entry.cohort
    predictor = trained.predictor(say)
    example, labels = cohort.examples.take(np.array([row])), cohort.schema.labels
    if (explanation := predictor.explain(example)) is None:
        raise InputError(f"{trained.entrant.name} cannot explain its scores. arci, dslam and retain can.")
    case = Case(
        who=f"Patient {cohort.patient_ids[example.patients[0]]}, visit {cohort.visit_ids[row]}: "
        f"{'a new' if new else _role(trained, row)} patient, scored by {trained.entrant.title} as trained on "
        f"split {trained.split} of {trained.cohort.name}.",
        scores=dict(zip(labels, next(predictor.predict(example))[0].tolist(), strict=True)),
        truth=None if new and not new.known[row] else [labels[label] for label in example.known_targets[0]],
    )
    caveats = data_caveats(trained.results.run, trained.cohort)
    write_explanation(path, explanation, case, trained.cohort.summary.names, caveats)
