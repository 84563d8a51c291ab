"""What `bench predict` says about the patients that it scored."""

import pyarrow.compute as pc

from visitbench.core.new_patients import NewPatients
from visitbench.core.records import NEXT_VISIT
from visitbench.core.words import counted
from visitbench.report.study import data_caveats
from visitbench.results.trained import Trained

_CODES = {"drugs": "drug", "diagnoses": "diagnosis", "procedures": "procedure", "targets": "true label"}


def scoring_summary(trained: Trained, new: NewPatients) -> list[str]:
    patients = new.cohort
    coming = (
        pc.sum(pc.equal(patients.visit_ids, NEXT_VISIT)).as_py() if patients.schema.reads_own is None else 0
    )
    visits = counted(len(patients.examples) - coming, "recorded visit")
    if coming:
        visits += f" and {counted(coming, 'visit')} to come (named {NEXT_VISIT})"
    lines = [
        f"Scored {visits} of {counted(len(patients.patient_ids), 'patient')} with {trained.entrant.name}, "
        f"trained on split {trained.split} of {trained.cohort.name}. "
        f"The truth is known for {counted(int(new.known.sum()), 'visit')}."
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
