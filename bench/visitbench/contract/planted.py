"""Small invented cohorts whose signal is known."""

from dataclasses import replace
from itertools import product
from typing import Any, Literal

import numpy as np
import pyarrow as pa

from visitbench.core.cohort import Cohort
from visitbench.core.examples import Examples
from visitbench.core.names import CODES, DRUGS, NOTES, ObjectiveName
from visitbench.core.notes import Notes
from visitbench.core.ragged import Ragged
from visitbench.core.schema import Schema

# A drug is a stage of a treatment thread. Its molecule is the thread's ring joined to the stage's tail.
_RINGS = ("c1ccccc1", "c1ccncc1", "C1CCCCC1", "c1ccsc1", "C1CCOC1", "c1ccc(Cl)cc1")
_TAILS = ("C(=O)NCC", "C(=O)OCCC", "OCCN(C)C", "NC(=O)CF", "S(=O)(=O)NC", "CN2CCOCC2")
_CONDITIONS = ("sepsis", "diabetes", "stroke")
_FILLER = "the patient was seen in ward today and slept well ate meals walked with family then went home"


def _cohort(examples: Examples) -> Cohort:
    patient_ids = [f"patient-{number}" for number in range(examples.patients.max() + 1)]
    return Cohort(examples, pa.array(patient_ids), pa.array([f"visit-{n}" for n in range(len(examples))]))


def _drug_schema(repeats: bool) -> Schema:
    smiles = [ring + tail for ring, tail in product(_RINGS, _TAILS)]
    labels = tuple(f"D{number:02}" for number in range(len(smiles)))
    return Schema(
        objective="sets",
        labels=labels,
        # As in real cohorts, one drug is never a target, so labels and drugs are numbered differently.
        streams={DRUGS: ("A00", *labels)},
        drug_labels=True,
        skips_empty=True,
        repeats=repeats,
        interactions=tuple((a, b) for a in range(len(labels)) for b in range(a + 7, len(labels), 7)),
        molecules=tuple(() if number % 9 == 4 else (molecule,) for number, molecule in enumerate(smiles)),
    )


def prescriptions(
    patients: int = 400, *, signal: bool = True, repeats: bool = False, seed: int = 0
) -> Cohort:
    """Each patient moves one stage a visit along two or three threads. Without signal, drugs are random."""
    rng, schema, stages = np.random.default_rng(seed), _drug_schema(repeats), len(_TAILS)
    owners, history, seen, targets = [], [], [], []
    drugs: list[list[int]] = []
    for patient in range(patients):
        count = rng.integers(2, stages + 1)
        threads = rng.permutation(len(_RINGS))[: rng.integers(2, 4)]
        steps = rng.integers(stages, size=len(threads)) + np.arange(count)[:, None]
        visits = threads * stages + steps % stages
        if not signal:
            visits = rng.permutation(len(schema.labels))[: visits.size].reshape(visits.shape)
        if repeats:
            visits[:, 0] = visits[0, 0] if signal else rng.permutation(visits[:, 0])
        for visit in range(1, count):
            never_a_target = [0] if visit == 1 and patient % 3 == 0 else []
            drugs.append(never_a_target + sorted(visits[visit - 1] + 1))
            owners.append(patient)
            history.append(range(len(drugs) - min(visit, schema.max_history), len(drugs)))
            seen.append(np.unique(visits[:visit]).tolist())
            targets.append(sorted(visits[visit]))
    earlier, had, true = (Ragged.from_lists(rows) for rows in (history, seen, targets))
    times, codes = np.arange(len(drugs), dtype=float), {DRUGS: Ragged.from_lists(drugs)}
    return _cohort(Examples(schema, np.array(owners), earlier, times, had, true, codes))


def coded(
    objective: ObjectiveName, patients: int = 400, *, signal: bool = True, repeats: bool = False
) -> Cohort:
    """`prescriptions` for any objective and inputs: every code stream holds the drugs, and age is noise."""
    cohort = prescriptions(patients, signal=signal, repeats=repeats)
    examples, schema = cohort.examples, cohort.schema
    changes: dict[str, Any] = {"streams": dict.fromkeys(CODES, schema.drugs), "attributes": {"age": None}}
    if objective != "sets":
        labels = _CONDITIONS[: 1 if objective == "binary" else None]
        changes |= {
            "objective": objective,
            "labels": labels,
            "drug_labels": False,
            "interactions": None,
            "molecules": None,
        }
        threads = examples.truth().reshape(len(examples), len(_RINGS), -1).max(axis=2)
        examples = replace(
            examples,
            targets=Ragged.from_multi_hot(threads[:, : len(labels)]),
            seen=Ragged.empty(len(examples)),
        )
    examples = replace(
        examples,
        schema=Schema(**schema.model_dump() | changes),
        codes=dict.fromkeys(CODES, examples.drugs),
        attributes={"age": np.random.default_rng(0).uniform(20, 90, len(examples))},
    )
    return replace(cohort, examples=examples)


def notes(
    patients: int = 160, *, told: Literal["same", "earlier", "later"] = "same", seed: int = 0
) -> Cohort:
    """Each visit's conditions are named by its own note, or only by the previous or the next one."""
    rng, filler = np.random.default_rng(seed), _FILLER.split()
    schema = Schema(
        objective="labels",
        labels=_CONDITIONS,
        descriptions=_CONDITIONS,
        streams={NOTES: ()},
        reads_own=(NOTES,),
        max_history=256,
    )
    owners, history, truth = [], [], []
    texts: list[str] = []
    for patient in range(patients):
        count, first = rng.integers(2, 6), len(texts)
        named = rng.random((count + 2, len(_CONDITIONS))) < 0.4
        for visit in range(1, count + 1):
            words = [*rng.choice(filler, rng.integers(4, 12)), *np.array(_CONDITIONS)[named[visit]]]
            texts.append(" ".join(rng.permutation(words)))
            owners.append(patient)
            history.append(range(first, len(texts)))
            truth.append(named[visit + {"earlier": -1, "same": 0, "later": 1}[told]])
    targets = Ragged.from_multi_hot(np.array(truth))
    times, seen = np.arange(len(texts), dtype=float), Ragged.empty(len(texts))
    examples = Examples(
        schema, np.array(owners), Ragged.from_lists(history), times, seen, targets, notes=Notes.of(texts)
    )
    return _cohort(examples)
