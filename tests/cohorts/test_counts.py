"""Nothing vanishes uncounted, in any source."""

from datetime import datetime
from itertools import pairwise

import pandas as pd
import pytest
from hypothesis import HealthCheck, given, reject, settings
from hypothesis import strategies as st

from tests.cohorts.making import ASPIRIN, DRUG_HEADER, HEPARIN, INSULIN, UNLISTED, save, table
from visitbench.core.errors import InputError
from visitbench_cohorts.tables.codes import identifiers
from visitbench_cohorts.tables.table import open_table

SEEDED = settings(derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck))
STAYS = [(1, 1, "2100-01-01", "2100-01-05"), (1, 2, "2100-02-01", "2100-02-05")]
SOUND = [(1, "2100-01-02", HEPARIN), (2, "2100-02-02", INSULIN)]
ROWS = st.lists(
    st.tuples(
        st.sampled_from([1, 2, 3, ""]),
        st.sampled_from(["2100-01-03", "2100-02-03", "2100-07-01", "1900-01-01", ""]),
        st.sampled_from([ASPIRIN, UNLISTED, "0", ""]),
    ),
    max_size=8,
)


def as_own(folder, rows):
    rows = [(1, visit or 9, time, ndc) for visit, time, ndc in rows]
    table(folder / "prescriptions.csv", "patient_id visit_id time ndc", rows)
    table(folder / "visits.csv", "patient_id visit_id time end", STAYS)


def as_mimic(folder, rows):
    table(folder / "ADMISSIONS.csv", "SUBJECT_ID HADM_ID ADMITTIME DISCHTIME", STAYS)
    table(folder / "PRESCRIPTIONS.csv", "HADM_ID STARTDATE NDC DRUG", [(*row, "x") for row in rows])


def as_omop(folder, rows):
    table(
        folder / "visit_occurrence.csv",
        "person_id visit_occurrence_id visit_start_date visit_end_date",
        STAYS,
    )
    header = "person_id visit_occurrence_id drug_exposure_start_date drug_source_value drug_concept_id"
    table(folder / "drug_exposure.csv", header, [(1, *row, 0) for row in rows])


def as_meds(folder, rows):
    events = [(visit, time, f"MEDICATION//START//UNK//{ndc or 'UNK'}") for visit, time, ndc in rows]
    events += [(visit, start, "HOSPITAL_ADMISSION") for _, visit, start, _ in STAYS]
    events = [
        (1, visit or None, datetime.fromisoformat(time) if time else None, code)
        for visit, time, code in events
    ]
    (folder / "data").mkdir()
    pd.DataFrame(events, columns=["subject_id", "hadm_id", "time", "code"]).to_parquet(
        folder / "data/0.parquet"
    )


def assert_accounted_for(steps, unit, rows):
    steps = [step for step in steps if step.unit == unit]
    assert steps[0].count == rows
    assert all(before.count == after.count + after.dropped for before, after in pairwise(steps))


@pytest.mark.parametrize("write", [as_own, as_mimic, as_omop, as_meds])
@settings(SEEDED, max_examples=15)
@given(ROWS)
def test_every_drug_row_is_kept_or_dropped_at_each_step(build, reference, tmp_path_factory, write, rows):
    write(folder := tmp_path_factory.mktemp("rows"), SOUND + rows)
    summary = build(folder, reference=reference, min_coverage=0, repeats=True).summary
    assert_accounted_for(summary.steps, "drug rows", len(SOUND + rows))
    assert [step for step in summary.steps if step.unit == "drug rows"][-1].count >= len(SOUND)


@pytest.mark.parametrize("source", ["own", "n2c2"])
@settings(SEEDED, max_examples=10)
@given(st.lists(st.sampled_from(["well", "", " ", "NULL"]), max_size=6))
def test_every_note_is_kept_or_dropped_at_each_step(build, tmp_path_factory, source, texts):
    folder, texts = tmp_path_factory.mktemp("notes"), ["one", "two", *texts]
    if source == "own":
        table(
            folder / "notes.csv",
            "patient_id visit_id time text labels",
            [(1, at, at, text, "a") for at, text in enumerate(texts)],
        )
    for at, text in enumerate(texts if source == "n2c2" else ()):
        save(folder / f"100-0{at}.xml", f"<root><TEXT>{text}</TEXT><TAGS><CAD/></TAGS></root>")
    summary = build(folder, task="notes").summary
    assert_accounted_for(summary.steps, "notes", len(texts))
    assert summary.examples == len(texts) - sum(step.dropped for step in summary.steps)


@settings(SEEDED, max_examples=200)
@given(
    st.sets(
        st.from_regex(r"'?[01]{1,2}([.,]0{1,3})?([eE]\+0[03])?0{0,3}", fullmatch=True), min_size=2, max_size=6
    )
)
def test_tidying_never_lowers_the_number_of_patients(tmp_path, ids):
    found = open_table(
        table(tmp_path / "rx.csv", DRUG_HEADER, [(id_, 1, 1, "x") for id_ in ids]), ["patient_id"]
    )
    try:
        assert identifiers(found, found.read("patient_id").patient_id).nunique() == len(ids)
    except InputError:
        reject()
