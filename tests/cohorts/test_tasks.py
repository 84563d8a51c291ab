"""The tasks on the whole record, and what each example may read."""

import numpy as np
import pytest

from tests.cohorts.making import HEPARIN, table
from visitbench.core.errors import InputError

VISITS = [
    ("a", 1, "2020-01-01", "2020-01-05", 0, 50),
    ("a", 2, "2020-02-04", "2020-02-06", 0, ""),
    ("a", 3, "2020-06-01", "2020-06-03", 1, 51),
    ("b", 4, "2020-03-01", "2020-03-02", 0, 70),
    ("b", 5, "2020-12-01", "2020-12-02", 0, 70),
]


@pytest.fixture
def folder(data):
    table(data / "visits.csv", "patient_id visit_id time end died age", VISITS)
    table(data / "patients.csv", "patient_id sex", [("a", "F"), ("b", "M")])
    drugs = [("a", 1, "x"), ("a", 3, "y"), ("b", 4, "x"), ("b", 5, "z"), ("a", 2, "x")]
    table(data / "prescriptions.csv", "patient_id visit_id drug", drugs)
    codes = [("a", 1, "I10"), ("a", 2, "E11.9"), ("a", 3, "E11.2"), ("a", 3, "J18.9"), ("b", 5, "I10")]
    table(data / "diagnoses.csv", "patient_id visit_id code", codes)
    return data


def read(built, stream):
    """Each example's input visits, with their codes by name."""
    examples, names = built.cohort.examples, built.cohort.schema.streams[stream]
    return [
        [[names[code].removeprefix("ICD10:") for code in examples.codes[stream][visit]] for visit in visits]
        for visits in map(examples.history.__getitem__, range(len(examples)))
    ]


def test_medications_reads_a_visits_own_diagnoses_and_never_its_drugs(build, folder):
    built = build(folder, task="medications")
    assert (built.visits, built.targets) == (["1", "2", "3"], [["x"], ["x"], ["y"]])
    assert read(built, "diagnoses")[1] == [["I10"], ["E119"]]
    assert read(built, "drugs") == [[[]], [["x"], []], [["x"], ["x"], []]]


def test_diagnoses_are_new_three_character_codes(build, folder):
    built = build(folder, task="diagnoses")
    assert (built.visits, built.targets) == (["2", "3", "5"], [["E11"], ["J18"], ["I10"]])
    assert read(built, "diagnoses") == [[["I10"]], [["I10"], ["E119"]], [[]]]


def test_mixed_icd_versions_never_collide_and_are_predicted_as_ccs_groups(build, folder, reference):
    codes = [("a", 1, "E8490", 9), ("a", 2, "E8490", 10), ("a", 3, "4280", 9)]
    table(folder / "diagnoses.csv", "patient_id visit_id code version", codes)
    built = build(folder, task="diagnoses", reference=reference)
    assert built.cohort.schema.streams["diagnoses"] == ("ICD10:E8490", "ICD9:E8490")
    assert built.targets == [["CCS 53"], ["CCS 108"]]


def test_an_outcome_reads_the_attributes_of_the_visit_before(build, folder):
    built = build(folder, task="outcome", inputs="drugs+died+age+sex")
    assert (built.visits, built.targets) == (["2", "3", "5"], [[], ["died"], []])
    attributes = built.cohort.examples.attributes
    np.testing.assert_array_equal(attributes["died"], [0, 0, 0])
    np.testing.assert_array_equal(attributes["age"], [50, np.nan, 70])
    assert built.cohort.facts["age"].to_pylist()[1:] == [51, 70]


@pytest.mark.parametrize(("days", "first"), [(30, ["readmitted"]), (29, [])])
def test_readmission_counts_from_a_visits_end_and_drops_deaths_and_the_datas_last_days(
    build, folder, days, first
):
    table(
        folder / "visits.csv",
        "patient_id visit_id time end died age",
        [*VISITS, ("c", 6, "2020-04-01", "", 0, 1), ("c", 7, "2020-04-02", "", 0, 1)],
    )
    built = build(folder, task="readmission", days=days)
    assert (built.visits, built.targets[:3]) == (["1", "2", "4", "6", "7"], [first, [], []])
    assert (built.dropped("that the patient survived"), built.dropped("followed by")) == (1, 1)


def test_offering_more_inputs_changes_no_example_and_no_key_of_a_model_that_reads_less(build, folder):
    narrow, wide = (build(folder, inputs=inputs).cohort for inputs in ("drugs", "drugs+diagnoses+age"))
    assert narrow.visit_ids == wide.visit_ids
    assert narrow.examples.reading(["drugs"]).digest == wide.examples.reading(["drugs"]).digest


def test_a_visit_with_no_new_drug_still_gives_its_diagnoses(build, folder):
    assert read(build(folder, inputs="drugs+diagnoses"), "diagnoses")[0] == [["I10"], ["E119"]]


@pytest.mark.parametrize(
    ("task", "settings", "message"),
    [
        ("outcome", {"inputs": "drugs+procedures"}, "No procedures: the data has no table named procedures"),
        ("outcome", {"inputs": "drugs+agee"}, "Did you mean 'age'"),
        ("outcome", {"outcome": "dead"}, "cohort.outcome: Unknown attribute 'dead'"),
        ("outcome", {"outcome": "age"}, "values other than 0 and 1"),
    ],
)
def test_what_the_data_cannot_give_is_one_plain_message(build, folder, task, settings, message):
    with pytest.raises(InputError, match=message):
        build(folder, task=task, **settings)


def test_readmission_needs_dates(build, folder):
    table(folder / "visits.csv", "patient_id visit_id time", [(who, id_, id_) for who, id_, *_ in VISITS])
    with pytest.raises(InputError, match="needs dates"):
        build(folder, task="readmission")


# A clinic visit on the 5th lies inside a stay that lasts until the 30th.
INSIDE = [(1, "2020-01-01", "2020-01-30"), (2, "2020-01-05", "2020-01-05"), (3, "2020-03-01", "2020-03-02")]
GIVEN = [
    (1, "2020-01-01", "early"),
    (1, "2020-01-20", "late"),
    (2, "2020-01-05", "late"),
    (3, "2020-03-01", "last"),
]


def as_own(folder):
    table(folder / "rx.csv", "patient_id visit_id time drug", [(9, *row) for row in GIVEN])


def as_mimic(folder):
    table(folder / "ADMISSIONS.csv", "SUBJECT_ID HADM_ID ADMITTIME DISCHTIME", [(9, *row) for row in INSIDE])
    table(folder / "PRESCRIPTIONS.csv", "HADM_ID STARTDATE DRUG NDC", [(*row, HEPARIN) for row in GIVEN])


def as_omop(folder):
    header = "person_id visit_occurrence_id visit_start_date visit_end_date"
    table(folder / "visit_occurrence.csv", header, [(9, *row) for row in INSIDE])
    header = "person_id visit_occurrence_id drug_exposure_start_date drug_source_value drug_concept_id"
    table(folder / "drug_exposure.csv", header, [(9, *row, 0) for row in GIVEN])


@pytest.mark.parametrize("write", [as_own, as_mimic, as_omop])
def test_a_visit_inside_a_stay_neither_reads_nor_has_had_that_stays_later_drugs(build, data, write):
    write(data)
    built = build(data, drug_mapping="none")
    assert (read(built, "drugs")[0], built.targets[0]) == ([["early"]], ["late"])
    assert read(built, "drugs")[1][0] == ["early", "late"]
    assert built.summary.statistics["Drugs cut for coming after a later example's moment"] == 1
    assert build(data, drug_mapping="none", protocol="published").visits == ["3"]


def test_a_note_does_not_read_what_an_enclosing_stay_wrote_later(build, data):
    table(data / "notes.csv", "patient_id visit_id time text labels", [(9, *row, "x") for row in GIVEN])
    examples = build(data, task="notes").cohort.examples
    texts = [[examples.notes[visit] for visit in examples.history[row]] for row in range(3)]
    assert texts == [["early\n\nlate"], ["early", "late"], ["early\n\nlate", "late", "last"]]
