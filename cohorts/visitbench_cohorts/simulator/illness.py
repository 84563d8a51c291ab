"""Which conditions each visit has, and what its discharge summary says.

Acute conditions belong to one visit. The others last from their onset: the first note names them, and later
notes often do not.
"""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from visitbench_cohorts.reference.phenotypes import PHENOTYPES
from visitbench_cohorts.simulator.courses import STAGE_CODES

_CALLED = {
    "2": "sepsis", "55": "dehydration", "100": "acute infarction", "109": "stroke", "122": "pneumonia",
    "130": "collapsed lung", "131": "respiratory arrest", "133": "bronchitis", "134": "throat infection",
    "153": "stomach bleeding", "157": "acute renal injury", "238": "wound infection", "249": "shock",
    "49": "diabetes", "53": "high cholesterol", "98": "hypertension", "99": "secondary hypertension",
    "101": "coronary artery disease", "127": "chronic lung disease", "158": "chronic kidney disease",
    "50": "nerve damage", "105": "heart block", "106": "irregular heart rhythm", "108": "heart failure",
    "151": "liver failure",
}  # fmt: skip
_ROUTINE = (
    "The patient was admitted to the ward for observation.",
    "Blood was drawn on arrival and again each morning.",
    "Pain was well controlled with oral medication.",
    "The patient walked in the hall with the therapist.",
    "Meals were taken well and sleep was good.",
    "The plan was discussed with the family at length.",
    "Seen by Dr. [**Last Name 12**] on the second day.",
    "Home medications were reviewed by the pharmacy team.",
    "A clinic visit was arranged for the following week.",
    "Vital signs were checked every four hours.",
)
_MENTIONS = "Treated for {}.", "Found to have {}.", "The team managed {}."
# For each group: the conditions expected at a first visit, those newly arising at a later one, the chance of
# lasting until the next, and the chance that a note names a condition that is not new.
_COURSES = pd.DataFrame(
    {"acute": (0.8, 0.8, 0, 1), "chronic": (0.75, 0.12, 1, 0.25), "mixed": (0.45, 0.15, 0.85, 0.6)},
    index=["first", "later", "lasts", "repeated"],
).T.loc[PHENOTYPES.type]
_NAMED_AT_ONSET = 0.96
_ROUTINE_SENTENCES = 4

CODES = [*(f"S{int(ccs):03}1" for ccs in (*PHENOTYPES.ccs, 259)), *STAGE_CODES]
"""An invented ICD-9 code for each phenotype, then those that belong to none."""


def diagnosis_tables() -> dict[str, pd.DataFrame]:
    codes = pd.DataFrame(
        {
            "icd_version": "9",
            "icd_code": CODES,
            "ccs": PHENOTYPES.ccs.reindex(range(len(CODES)), fill_value="259"),
        }
    )
    return {"icd_ccs": codes, "phenotypes": PHENOTYPES}


def diagnose(rng: np.random.Generator, visits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The conditions that each visit has and those that its note names: (all visits, phenotypes), boolean."""
    weights = 1 / (PHENOTYPES.groupby("type").cumcount() + 2)
    share = (weights / weights.groupby(PHENOTYPES.type).transform("sum")).to_numpy()
    first, later, lasts, repeated = _COURSES.to_numpy().T
    starts = np.cumsum(visits) - visits
    has, named = np.zeros((2, visits.sum(), len(PHENOTYPES)), bool)
    for step in range(visits.max()):
        rows = starts[visits > step] + step
        draws = rng.random((3, len(rows), len(PHENOTYPES)))
        old = has[rows - 1] & (draws[0] < lasts) & (step > 0)
        has[rows] = old | (draws[1] < share * (later if step else first))
        named[rows] = has[rows] & (draws[2] < np.where(old, repeated, _NAMED_AT_ONSET))
    return has, named


def summaries(rng: np.random.Generator, named: np.ndarray) -> pa.Array:
    sentences = [form.format(_CALLED[ccs]) for ccs in PHENOTYPES.ccs for form in _MENTIONS] + list(_ROUTINE)
    notes, conditions = np.nonzero(named)
    mentions = conditions * len(_MENTIONS) + rng.integers(len(_MENTIONS), size=len(notes))
    routine = rng.random((len(named), len(_ROUTINE))).argsort()[:, :_ROUTINE_SENTENCES]
    owners = np.concatenate([notes, np.arange(len(named)).repeat(_ROUTINE_SENTENCES)])
    chosen = np.concatenate([mentions, routine.ravel() + len(sentences) - len(_ROUTINE)])
    shuffled = pa.array(sentences).take(chosen[np.argsort(owners + rng.random(len(owners)))])
    course = pc.binary_join(
        pa.ListArray.from_arrays(np.append(0, np.bincount(owners).cumsum()), shuffled), " "
    )
    before = "Service: MEDICINE\n\nThis patient is invented.\n\nBrief Hospital Course:\n"
    after = "\n\nMedications on Admission:\nSee the chart.\n\nDischarge Disposition:\nHome\n"
    return pc.binary_join_element_wise(before, course, after, "")
