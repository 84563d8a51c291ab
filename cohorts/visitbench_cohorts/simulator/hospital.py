"""A batch of invented patients as rows of MIMIC-III's tables."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from visitbench_cohorts.simulator import courses, formulary, illness
from visitbench_cohorts.simulator.treatment import prescribe
from visitbench_cohorts.sources.mimic.admissions import SIMULATED

HEADERS = {
    "ADMISSIONS": "ROW_ID SUBJECT_ID HADM_ID ADMITTIME DISCHTIME DEATHTIME ADMISSION_TYPE ADMISSION_LOCATION "
    "DISCHARGE_LOCATION INSURANCE LANGUAGE RELIGION MARITAL_STATUS ETHNICITY EDREGTIME EDOUTTIME DIAGNOSIS "
    "HOSPITAL_EXPIRE_FLAG HAS_CHARTEVENTS_DATA",
    "PATIENTS": "ROW_ID SUBJECT_ID GENDER DOB DOD DOD_HOSP DOD_SSN EXPIRE_FLAG",
    "PRESCRIPTIONS": "ROW_ID SUBJECT_ID HADM_ID ICUSTAY_ID STARTDATE ENDDATE DRUG_TYPE DRUG DRUG_NAME_POE "
    "DRUG_NAME_GENERIC FORMULARY_DRUG_CD GSN NDC PROD_STRENGTH DOSE_VAL_RX DOSE_UNIT_RX FORM_VAL_DISP "
    "FORM_UNIT_DISP ROUTE",
    "DIAGNOSES_ICD": "ROW_ID SUBJECT_ID HADM_ID SEQ_NUM ICD9_CODE",
    "PROCEDURES_ICD": "ROW_ID SUBJECT_ID HADM_ID SEQ_NUM ICD9_CODE",
    "ICUSTAYS": "ROW_ID SUBJECT_ID HADM_ID ICUSTAY_ID DBSOURCE FIRST_CAREUNIT LAST_CAREUNIT FIRST_WARDID "
    "LAST_WARDID INTIME OUTTIME LOS",
    "NOTEEVENTS": "ROW_ID SUBJECT_ID HADM_ID CHARTDATE CHARTTIME STORETIME CATEGORY DESCRIPTION CGID "
    "ISERROR TEXT",
}

_BATCH = 4096
_DAY = 86_400
# Visits beyond two: negative binomial, with the mean of the ARCI paper's Table 1 and a long tail.
_EXTRA_VISITS, _DISPERSION = 0.59, 0.4
_PRODUCT_SHARES = 0.45, 0.3, 0.17, 0.08
_TRANSFERRED = 0.03

Columns = dict[str, Any]


def _moments(seconds: np.ndarray) -> pa.Array:
    return pa.array(seconds.astype("datetime64[s]")).cast(pa.string())


def _batch(rng: np.random.Generator, subjects: np.ndarray, first_id: int) -> dict[str, Columns]:
    visits = 2 + rng.negative_binomial(
        _DISPERSION, _DISPERSION / (_DISPERSION + _EXTRA_VISITS), len(subjects)
    )
    owner, count = np.arange(len(subjects)).repeat(visits), visits.sum()
    gaps = rng.integers(30 * _DAY, 500 * _DAY, count)
    arrival = rng.integers(130 * 365, 200 * 365, len(subjects)) * _DAY
    days = rng.integers(2, 15, count)
    admission = first_id + rng.permutation(count)

    def of(rows: np.ndarray | slice = slice(None)) -> Columns:
        return {"SUBJECT_ID": subjects[owner][rows], "HADM_ID": admission[rows]}

    # The last product is a fluid without an NDC, which every visit has.
    drugs = formulary.products()
    names = pa.array([*drugs.name.str.title(), "Saline"])
    ndcs = pa.array([*drugs.ndc, "0"])
    given, reached = prescribe(rng, visits)
    treated, classes = np.nonzero(np.column_stack([given, np.ones(count, bool)]))
    chosen = classes * formulary.PRODUCTS + rng.choice(formulary.PRODUCTS, len(classes), p=_PRODUCT_SHARES)
    chosen = np.minimum(chosen, len(drugs))

    has, named = illness.diagnose(rng, visits)
    (aside,) = rng.spawn(1)
    stages = courses.stage_diagnoses(aside, reached)
    diagnosed, codes = np.nonzero(np.column_stack([has, np.ones(count, bool), stages]))
    operated, operations = np.nonzero(courses.procedures(aside, reached))
    soon = (days + aside.integers(1, 28, count)) * _DAY
    elapsed = np.where(np.roll(courses.returns_early(aside, has), 1), np.roll(soon, 1), gaps).cumsum()
    admitted = arrival[owner] + elapsed - elapsed[np.cumsum(visits) - visits][owner]
    start, end = _moments(admitted), _moments(admitted + days * _DAY)
    moved = (rng.random(len(subjects)) < _TRANSFERRED)[owner]
    return {
        "ADMISSIONS": of()
        | {"ADMITTIME": start, "DISCHTIME": end, "ADMISSION_TYPE": "EMERGENCY", "DIAGNOSIS": SIMULATED}
        | {"HOSPITAL_EXPIRE_FLAG": courses.deaths(aside, has, visits)},
        "PATIENTS": {
            "SUBJECT_ID": subjects,
            "GENDER": rng.choice(["F", "M"], len(subjects)),
            "DOB": _moments(arrival - rng.integers(20 * 365, 88 * 365, len(subjects)) * _DAY),
        },
        "PRESCRIPTIONS": of(treated)
        | {
            "STARTDATE": start.take(treated),
            "DRUG_TYPE": "MAIN",
            "DRUG": names.take(chosen),
            "NDC": ndcs.take(chosen),
        },
        "DIAGNOSES_ICD": of(diagnosed)
        | {
            "SEQ_NUM": np.arange(len(codes)) - np.searchsorted(diagnosed, diagnosed) + 1,
            "ICD9_CODE": pa.array(illness.CODES).take(codes),
        },
        "PROCEDURES_ICD": of(operated) | {"ICD9_CODE": pa.array(courses.PROCEDURE_CODES).take(operations)},
        "ICUSTAYS": of()
        | {"ICUSTAY_ID": admission + 100_000, "INTIME": start, "OUTTIME": end, "LOS": days}
        | {"FIRST_CAREUNIT": "MICU", "LAST_CAREUNIT": np.where(moved, "SICU", "MICU")}
        | {"FIRST_WARDID": 52, "LAST_WARDID": np.where(moved, 57, 52)},
        "NOTEEVENTS": of()
        | {"CHARTDATE": pc.utf8_slice_codeunits(end, 0, 10), "TEXT": illness.summaries(rng, named)}
        | {"CATEGORY": "Discharge summary", "DESCRIPTION": "Report"},
    }


def _table(name: str, columns: Columns, rows_before: int) -> pa.Table:
    """All of the real table's columns, blank where nothing is simulated."""
    count = len(columns["SUBJECT_ID"])
    columns = columns | {"ROW_ID": rows_before + 1 + np.arange(count)}
    cells = {header: columns.get(header, pa.nulls(count, pa.string())) for header in HEADERS[name].split()}
    return pa.table(
        {key: pa.repeat(cell, count) if isinstance(cell, str | int) else cell for key, cell in cells.items()}
    )


def batches(patients: int, seed: int) -> Iterator[tuple[str, pa.Table]]:
    """Each table's name and its next rows, a few thousand patients at a time."""
    rng = np.random.default_rng(seed)
    written: Counter[str] = Counter()
    for first in range(0, patients, _BATCH):
        subjects = 1 + np.arange(first, min(first + _BATCH, patients))
        for name, columns in _batch(rng, subjects, 100_001 + written["ADMISSIONS"]).items():
            table = _table(name, columns, written[name])
            written[name] += len(table)
            yield name, table
