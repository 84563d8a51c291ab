"""`--test-data`: a second source's cohort, in the vocabularies of the first."""

import numpy as np
import pyarrow.compute as pc

from visitbench.core.assembly import assemble
from visitbench.core.cohort import Cohort
from visitbench.core.errors import InputError
from visitbench.core.joining import subset, with_test_data
from visitbench.core.ledger import Ledger
from visitbench.core.records import Records
from visitbench.core.task import Task
from visitbench.core.words import counted, plural
from visitbench_cohorts.reading import as_trained


def add_test_data(task: Task, training: Cohort, ledger: Ledger, records: Records) -> Cohort:
    """`ledger` is the training data's, and takes what is noted about `records`."""
    found = assemble(task, as_trained(records, training.schema), training.schema.inputs)
    noted = records.ledger
    test, kept = found.cohort, np.ones(len(found.known), bool)
    shared = pc.is_in(test.patient_ids, training.patient_ids).to_numpy(zero_copy_only=False)
    if shared.all():
        raise InputError(
            "Every patient's ID is in --data too. If they are other people, give them other IDs."
        )
    if shared.any():
        kept = ~shared[test.examples.patients]
        noted.count("whose ID is not in the training data", "patients", (~shared).sum(), len(shared))
        noted.caveats.append(
            f"Left out for an ID that the training data has too: {counted(shared.sum(), 'patient')}."
        )
    if task.objective == "sets":
        known = kept & (test.examples.known_targets.lengths > 0)
        noted.count(f"with a true {task.label} that training has", "visits", known.sum(), kept.sum())
        kept = known
    if unknown := found.unknown["targets"]:
        noted.caveats.append(
            f"Not scored, since training lacks them: {unknown:,} of its {plural(task.label)}."
        )
    if {ledger.source, noted.source} == {"MIMIC-III", "MIMIC-IV"} and not ledger.simulated:
        ledger.caveats.append(
            "MIMIC-III and MIMIC-IV come from one hospital, and share patients under other IDs."
        )
    ledger.source = f"{ledger.source}, tested on {noted.source}"
    ledger.simulated, ledger.full_release = ledger.simulated or noted.simulated, False
    ledger.files |= {path: f"test {role}" for path, role in noted.files.items()}
    ledger.steps += [step.model_copy(update={"unit": f"test {step.unit}"}) for step in noted.steps]
    ledger.caveats += [f"Test data: {caveat}" for caveat in noted.caveats]
    return with_test_data(training, subset(test, np.flatnonzero(kept)))
