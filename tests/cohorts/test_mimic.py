import gzip

import pyarrow as pa
import pytest

from tests.cohorts.making import (
    ASPIRIN,
    HEPARIN,
    INSULIN,
    UNLISTED,
    admissions,
    drug_examples,
    request_for,
    save,
    table,
)
from visitbench.core.errors import InputError, TaskUnavailableError
from visitbench_cohorts.scoring import read_patients
from visitbench_cohorts.sources.mimic.hospital_course import hospital_course

NOTE_COLUMNS = "ROW_ID SUBJECT_ID HADM_ID CHARTDATE CATEGORY DESCRIPTION ISERROR TEXT"


def prescribe(folder, rows):
    table(folder / "PRESCRIPTIONS.csv", "SUBJECT_ID HADM_ID DRUG NDC", [(1, *row) for row in rows])


def summary(course):
    return f"Service: MEDICINE\n\nBrief Hospital Course:\n{course}\n\nMedications on Admission:\nnone\n"


def note(row, stay, course, date="2100-07-01", kind=("Discharge summary", "Report"), error=""):
    return row, 1, stay, date, *kind, error, summary(course)


@pytest.fixture
def drugs(build, data, reference):
    admissions(data)
    prescribe(data, [(100, "Insulin", INSULIN), (900, "Heparin", HEPARIN)])
    return lambda **settings: build(data, reference=reference, **settings)


@pytest.fixture
def notes(build, data, reference):
    admissions(data)
    table(data / "DIAGNOSES_ICD.csv", "SUBJECT_ID HADM_ID ICD9_CODE", [(1, 900, "0331"), (1, 100, "331")])

    def notes(rows, **settings):
        table(data / "NOTEEVENTS.csv", NOTE_COLUMNS, rows)
        return build(data, task="notes", reference=reference, **{"min_visits": 1} | settings)

    return notes


def test_stays_are_ordered_by_time_and_only_the_published_protocol_uses_ids(drugs):
    assert drug_examples(drugs().cohort) == [("1", "100", [["C05B"]], [], ["A10A"])]
    assert drug_examples(drugs(protocol="published").cohort) == [("1", "900", [["A10A"]], [], ["C05B"])]


def test_missing_and_unknown_ndcs_are_counted_and_take_no_neighbours_drug(drugs, data):
    later = [("Insulin", INSULIN), ("Metformin", "0"), ("Metformin", ""), ("Mystery", UNLISTED)]
    prescribe(data, [(900, "Heparin", HEPARIN), *((100, *row) for row in later)])
    built = drugs()
    assert built.targets == [["A10A"]]
    assert (built.dropped("with a drug code"), built.dropped("mapped to")) == (2, 1)
    assert (built.summary.coverage, built.summary.unmapped) == (pytest.approx(2 / 3), {"mystery": 1})


def test_an_unknown_ndc_maps_by_the_longest_leading_name(drugs, data):
    prescribe(
        data, [(900, "x", HEPARIN), (100, "x", ASPIRIN), (100, "INSULIN (Lantus) Glargine pen", UNLISTED)]
    )
    assert drugs().targets == [["A10X", "B01A", "N02B"]]
    assert drugs(drug_mapping="ndc").targets == [["B01A", "N02B"]]
    assert drugs(drug_mapping="none").targets == [["INSULIN (Lantus) Glargine pen"]]


def test_low_coverage_stops_the_run_unless_allowed(drugs, data):
    prescribe(data, [(900, "x", HEPARIN), (100, "x", INSULIN), *[(100, "x", UNLISTED)] * 6])
    with pytest.raises(InputError, match=r"Only 25%.*min_coverage"):
        drugs()
    assert drugs(min_coverage=0.2).summary.unmapped == {"x": 6}


def test_interactions_and_up_to_three_molecules_come_with_the_labels(drugs, data):
    prescribe(data, [(900, "x", HEPARIN), (100, "x", INSULIN), (100, "x", ASPIRIN)])
    schema = drugs().cohort.schema
    assert (schema.labels, schema.interactions) == (("A10A", "B01A", "N02B"), ((0, 2),))
    assert schema.molecules == ((), (), ("C", "CC", "CCC"))


def test_odd_stays_are_counted_and_kept_in_admission_order(drugs, data):
    stays = [
        (1, 3, "2100-01-01", "2100-03-01"),
        (1, 2, "2100-02-01", "2100-02-03"),
        (1, 1, "2100-05-02", "2100-05-01"),
    ]
    table(data / "ADMISSIONS.csv", "SUBJECT_ID HADM_ID ADMITTIME DISCHTIME", stays)
    prescribe(data, [(1, "x", ASPIRIN), (2, "x", INSULIN), (3, "x", HEPARIN)])
    built = drugs()
    # Undated drugs date from their stay's end, so the stay inside the first has nothing to read.
    assert (built.visits, built.dropped("with an earlier visit to read")) == (["1"], 1)
    assert drug_examples(built.cohort)[0][2] == [["C05B"], ["A10A"]]
    assert built.summary.statistics.items() >= {
        ("Stays that end before they start", 1),
        ("Stays that overlap another", 1),
    }


@pytest.mark.parametrize("task", ["prescriptions", "notes"])
def test_letter_case_and_packing_do_not_change_the_digest(build, simulated, data, task):
    for path in simulated.glob("*.csv.gz"):
        header, rows = gzip.decompress(path.read_bytes()).decode().split("\n", 1)
        save(data / path.stem.lower(), f"{header.lower()}\n{rows}")
    copied = build(data, task=task, reference=simulated / "reference")
    assert copied.digest == build(simulated, task=task).digest
    assert copied.summary.simulated and "Simulated" in copied.summary.caveats[0]


def test_a_missing_table_or_column_is_named(drugs, data):
    table(data / "PRESCRIPTIONS.csv", "SUBJECT_ID HADM_ID", [(1, 100)])
    with pytest.raises(InputError, match=r"PRESCRIPTIONS\.csv has no column 'ndc'"):
        drugs()
    (data / "ADMISSIONS.csv").unlink()
    with pytest.raises(InputError, match="ADMISSIONS"):
        drugs()


def test_two_releases_in_one_folder_are_refused(drugs, data):
    admissions(data / "older")
    with pytest.raises(InputError, match="one copy"):
        drugs()


def test_two_kinds_of_data_in_one_folder_are_refused(drugs, data):
    save(data / "n2c2/100-01.xml", "<root/>")
    with pytest.raises(InputError, match="both MIMIC and n2c2"):
        drugs()


def test_a_header_only_notes_file_means_no_notes(notes):
    with pytest.raises(TaskUnavailableError, match=r"No notes: NOTEEVENTS\.csv"):
        notes([])


@pytest.mark.parametrize("order", [1, -1])
def test_the_latest_sound_report_stands_for_a_stay(notes, order):
    rows = [
        note(9, 100, "draft", "2100-06-08"),
        note(2, 100, "final", "2100-06-09"),
        note(3, 100, "added", "2100-06-10", ("Discharge summary", "Addendum")),
        note(4, 100, "mistaken", "2100-06-11", error=1),
        note(5, 100, "nursing", "2100-06-12", ("Nursing", "Report")),
    ]
    built = notes(rows[::order])
    assert built.texts == ["final"]
    assert [
        built.dropped(step) for step in ("that are discharge", "not marked", "that are the admission's")
    ] == [2, 1, 1]


def test_notes_with_a_blank_or_unknown_stay_are_dropped_under_their_own_reasons(notes):
    built = notes([note(1, "100.0", "kept"), note(2, "", "blank"), note(3, 555, "unknown")])
    assert built.texts == ["kept"]
    assert (built.dropped("with an admission ID"), built.dropped("of a known admission")) == (1, 1)


def test_codes_keep_their_leading_zeros_and_count_once(notes, data):
    table(
        data / "DIAGNOSES_ICD.csv",
        "HADM_ID ICD9_CODE",
        [(900, "0331"), (900, "0331"), (100, "331"), (100, "4280")],
    )
    rows = [note(1, 100, "june"), note(2, 900, "january")]
    built = notes(rows)
    assert (built.texts, built.targets) == (["january", "june"], [["acute"], ["chronic", "mixed"]])
    assert len(set(built.cohort.schema.descriptions)) == 25
    each = notes(rows, labels="phenotypes")
    assert (each.summary.labels, each.targets[0]) == (25, ["Septicemia (except in labor)"])


def test_mimic4_notes_come_from_a_second_folder_and_icd_versions_differ(build, data, tmp_path, reference):
    table(
        data / "hosp/admissions.csv.gz",
        "subject_id hadm_id admittime",
        [(1, 1, "2100-01-01"), (1, 2, "2101-01-01")],
    )
    table(
        data / "hosp/diagnoses_icd.csv.gz",
        "hadm_id icd_code icd_version",
        [(1, "E8490", 9), (2, "E8490", 10)],
    )
    rows = [
        (1, "DS", 1, summary("Mr. ___ fell")),
        (2, "DS", 1, summary("second")),
        (2, "AD", 2, summary("added")),
    ]
    table(tmp_path / "other/note/discharge.csv.gz", "hadm_id note_type note_seq text", rows)
    built = build(data, tmp_path / "other", task="notes", reference=reference)
    assert (built.summary.source, built.texts, built.targets) == (
        "MIMIC-IV",
        ["Mr.  fell", "second"],
        [[], ["chronic"]],
    )


def test_the_icu_filter_keeps_adults_with_one_stay_and_no_transfer(notes, data):
    admissions(data, [(min(stay, 2), stay, "2100-01-01") for stay in range(1, 6)])
    table(data / "PATIENTS.csv", "SUBJECT_ID DOB", [(1, "2090-01-01"), (2, "1800-01-01")])
    table(data / "DIAGNOSES_ICD.csv", "HADM_ID ICD9_CODE", [(stay, "331") for stay in range(1, 6)])
    stays = [(1, 7, 7), (2, 7, 7), (3, 7, 8), (4, 7, 7), (4, 7, 7)]
    table(data / "ICUSTAYS.csv", "HADM_ID FIRST_WARDID LAST_WARDID", stays)
    rows = [note(stay, stay, "text") for stay in range(1, 6)]
    assert notes(rows).visits == ["2"]
    assert len(notes(rows, icu_filter=False).visits) == 5
    new = read_patients(request_for("notes", data), notes(rows).cohort.schema)
    assert new.cohort.visit_ids.to_pylist() == ["2"]


def test_notes_stay_in_time_order_under_the_published_protocol(notes):
    rows = [note(1, 100, "june"), note(2, 900, "january")]
    assert notes(rows, protocol="published").texts == ["january", "june"]


def test_only_the_published_cleaning_loses_negations(notes):
    rows = [note(1, 100, "No fever, but a Cough x 3 [**Name 1**] days")]
    assert notes(rows).texts == ["No fever, but a Cough x 3  days"]
    assert notes(rows, protocol="published").texts == ["cough days"]


def course(text):
    found = hospital_course(pa.array([text, None]), "clean")[0].as_py()
    return found and found.strip()


@pytest.mark.parametrize(
    "heading",
    [
        "Brief Hospital Course:\n",
        "HOSPITAL COURSE: ",
        "HOSPITAL COURSE\r\n",
        "CONCISE SUMMARY OF HOSPITAL COURSE BY\nISSUE/SYSTEM:  ",
        "HISTORY OF HOSPITAL COURSE BY SYSTEMS\n",
    ],
)
def test_every_heading_starts_the_section(heading):
    assert (
        course(f"See the\nhospital course\nbelow.\n{heading}Did well.\nDISCHARGE CONDITION: good")
        == "Did well."
    )


@pytest.mark.parametrize(
    "ending",
    [
        "Discharge Medications:",
        "MEDICATIONS ON ADMISSION\n",
        "DISCHARGE DIAGNOSES:",
        "Discharge Disposition:",
        "Dictated By:",
    ],
)
def test_subheadings_do_not_end_the_section(ending):
    assert (
        course(f"Brief Hospital Course:\nStable.\nRenal: clear.\n{ending} rest") == "Stable.\nRenal: clear."
    )


def test_a_summary_without_the_section_has_none():
    assert course("Her hospital course was quiet.") is None


@pytest.mark.parametrize(
    ("earlier", "heading"),
    [
        ("OSH hospital course: intubated.", "Brief Hospital Course:"),
        ("OSH hospital course: intubated.", "HOSPITAL COURSE:"),
        ("Her outside\nHospital course: intubated.", "  Brief Hospital Course:"),
        ("OSH hospital course: intubated.", "Labs normal. Brief Hospital Course:"),
    ],
)
def test_the_most_trusted_heading_wins_wherever_it_is(earlier, heading):
    assert course(f"{earlier}\n{heading}\nDid well.\nDischarge Medications:\nnone") == "Did well."


def test_each_summary_of_a_batch_gets_its_own_section_even_without_line_breaks():
    texts = ["HPI. Hospital Course: a Discharge Diagnosis: x", "none", summary("b"), "HOSPITAL COURSE: c"]
    found = hospital_course(pa.array(texts), "clean").to_pylist()
    assert [text and text.strip() for text in found] == ["a", None, "b", "c"]


@pytest.mark.parametrize(
    "line",
    [
        "We held home medications on admission: lasix",
        "# Disposition: home",
        "Dispo: home",
        "Disposition: to rehab",
        "___ on admission: 7.2",
    ],
)
def test_prose_and_problem_lists_do_not_end_the_section(line):
    assert course(summary(f"Stable.\n{line}\nWalked.")).endswith("Walked.")


@pytest.mark.parametrize(
    "ending",
    [
        "___ on Admission:",
        "___ Diagnosis:",
        "Discharge ___:",
        "Medications on ___:",
        "FINAL DIAGNOSES:",
        "DISPOSITION:",
        "Disposition:\n",
    ],
)
def test_masked_and_bare_headings_end_the_section(ending):
    assert course(f"Brief Hospital Course:\nStable.\n \n{ending} sepsis") == "Stable."


def test_a_release_is_found_where_wget_leaves_it(build, data, reference):
    admissions(folder := data / "physionet.org/files/mimiciv/3.1/hosp")
    prescribe(folder, [(100, "Insulin", INSULIN), (900, "Heparin", HEPARIN)])
    assert build(data, reference=reference).targets == [["A10A"]]
