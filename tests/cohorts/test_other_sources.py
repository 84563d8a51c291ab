import tarfile
from datetime import datetime

import pandas as pd
import pytest

from tests.cohorts.making import ASPIRIN, HEPARIN, INSULIN, drug_examples, request_for, save, table
from visitbench.core.errors import InputError, TaskUnavailableError
from visitbench_cohorts.scoring import read_patients

EXPOSURE = "person_id visit_occurrence_id drug_exposure_start_date drug_concept_id drug_source_value"
BIG = 2**63 - 2


def test_omop_keeps_64_bit_ids_and_places_rows_without_a_visit_by_date(build, data, reference):
    stays = [(-BIG, BIG + 1, "2100-01-01", "2100-01-09"), (-BIG, BIG, "2100-03-01", "2100-03-09")]
    table(
        data / "visit_occurrence.csv", "person_id visit_occurrence_id visit_start_date visit_end_date", stays
    )
    rows = [
        (BIG + 1, "2100-01-02", HEPARIN),
        (BIG, "2100-03-01", "Metformin 1 g"),
        ("", "2100-03-09", INSULIN),
        (0, "2100-05-01", ASPIRIN),
    ]
    table(
        data / "drug_exposure.csv", EXPOSURE, [(-BIG, visit, date, 0, value) for visit, date, value in rows]
    )
    built = build(data, reference=reference)
    assert drug_examples(built.cohort) == [(str(-BIG), str(BIG), [["C05B"]], [], ["A10A", "A10B"])]
    assert built.dropped("within a visit") == 1


def test_omop_without_visit_ids_uses_days_and_a_concepts_code_is_its_rxcui(build, data, reference):
    table(data / "DRUG_EXPOSURE.csv", EXPOSURE, [(1, "", "20100301", 6809, ""), (1, "", "20100101", 5, "")])
    header = "concept_id\tconcept_name\tvocabulary_id\tconcept_code\n"
    save(
        data / "CONCEPT.csv",
        header + '4\t"Open quote\tSNOMED\t1\n5\tOne\tRxNorm\t6809\n6809\tTwo\tRxNorm\t1191\n',
    )
    built = build(data, reference=reference)
    assert drug_examples(built.cohort) == [("1", "2010-03-01", [["A10B"]], [], ["N02B"])]
    assert "each day" in built.summary.caveats[0]


def test_omop_rows_without_a_visit_join_the_innermost_stay_of_their_day(build, data):
    stays = [(1, "01-01", "01-20"), (2, "01-03", "01-09"), (3, "01-05", "01-05"), (4, "06-01", "06-05")]
    table(
        data / "visit_occurrence.csv",
        "person_id visit_occurrence_id visit_start_date visit_start_datetime visit_end_date",
        [(1, visit, f"2100-{start}", f"2100-{start} 10:00", f"2100-{end}") for visit, start, end in stays],
    )
    days = {"middle": "01-07", "outer": "01-10", "between": "05-31", "admitted": "06-01"}
    rows = [(1, "", f"2100-{day}", 0, drug) for drug, day in days.items()]
    table(data / "drug_exposure.csv", EXPOSURE, rows + [(1, 1, "2100-01-02", 0, "first")] * 4)
    built = build(data, drug_mapping="none")
    assert drug_examples(built.cohort)[-1][1:3] == ("4", [["first", "outer"], ["middle"]])
    assert (built.targets[-1], built.dropped("within a visit")) == (["admitted"], 1)


def meds(folder, events, **columns):
    frame = pd.DataFrame(
        [(1, datetime(2100, 1, day), code) for day, code in events], columns=["subject_id", "time", "code"]
    )
    (folder / "data/train").mkdir(parents=True)
    frame.assign(**columns).to_parquet(folder / "data/train/0.parquet")
    frame.assign(subject_id=2, code="LAB//1", **columns).to_parquet(folder / "data/train/1.parquet")
    return folder


def test_meds_visits_come_from_admissions_and_doses_not_given_are_left_out(build, data, reference):
    events = [
        (1, "HOSPITAL_ADMISSION//URGENT"),
        (2, "MEDICATION//START//Heparin"),
        (3, "HOSPITAL_DISCHARGE//HOME"),
        (5, "MEDICATION//Insulin//Administered"),
        (10, "HOSPITAL_ADMISSION//URGENT"),
        (11, "MEDICATION//Metformin//Administered"),
        (11, "MEDICATION//Insulin//Not Given"),
        (11, "MEDICATION//STOP//Insulin"),
        (12, "RxNorm/1191"),
    ]
    built = build(meds(data, events), reference=reference)
    assert drug_examples(built.cohort) == [("1", "2100-01-10T00:00:00", [["C05B"]], [], ["A10B", "N02B"])]
    assert (built.dropped("that order or give"), built.dropped("within a visit")) == (2, 1)


@pytest.mark.parametrize(
    ("columns", "visits"), [({"visit_id": [9, 9, 4]}, ["4"]), ({}, ["2100-01-02", "2100-01-03"])]
)
def test_meds_without_admissions_uses_an_id_column_or_else_days(build, data, reference, columns, visits):
    events = [(1, f"NDC//{INSULIN}"), (2, "ATC/B01AB01"), (3, "MEDICATION//Metformin")]
    assert build(meds(data, events, **columns), reference=reference).visits == visits


@pytest.mark.parametrize("columns", [{}, {"hadm_id": [1, None, 2, None, 2, None, 1, None]}])
def test_a_meds_stay_outlasts_one_inside_it_wherever_wget_leaves_the_files(build, data, columns):
    codes = "ADMISSION DRUG//early ADMISSION DRUG//inner DISCHARGE DRUG//outer DISCHARGE DRUG//after"
    meds(data / "physionet.org/files/demo/1.0", list(enumerate(codes.split(), 1)), **columns)
    built = build(data, drug_mapping="none")
    assert (drug_examples(built.cohort)[0][2], built.targets) == ([["early"]], [["inner"]])
    assert built.summary.statistics["Drugs cut for coming after a later example's moment"] == 1
    assert built.dropped("within a visit") == 1


def test_meds_without_drug_events_has_no_prescriptions(build, data):
    with pytest.raises(TaskUnavailableError, match="MEDICATION//"):
        build(meds(data, [(1, "LAB//2")]))


def record(text, tags):
    return f"<root><TEXT><![CDATA[\n{text}\n]]></TEXT><TAGS>{tags}</TAGS></root>"


@pytest.fixture
def records(data):
    nested = (
        '<CAD indicator="test"><CAD text="ANSWER" indicator="mention"/></CAD><SMOKER><DIABETES/></SMOKER>'
    )
    save(data / "set1/100-10.xml", record("later <b> & more", nested))
    save(data / "set2/100-02.xml", record("earlier", '<DIABETES indicator="mention"/><OBESE/>'))
    return data


def test_n2c2_reads_only_the_text_and_the_top_level_tags(build, records):
    built = build(records, task="notes")
    assert (built.texts, built.targets) == (["earlier", "later <b> & more"], [["DIABETES"], ["CAD"]])
    assert build(records, task="notes", mentions_only=True).targets == [["DIABETES"], []]
    assert list(built.summary.files) == ["records"] and "not the full release" in built.summary.caveats[0]
    with pytest.raises(TaskUnavailableError):
        build(records)


def test_n2c2_archives_give_the_same_cohort_even_beside_their_contents(build, records, tmp_path):
    with tarfile.open(packed := tmp_path / "training-RiskFactors-Gold-Set1.tar.gz", "w:gz") as archive:
        archive.add(records, "records")
    assert len({build(*data, task="notes").digest for data in ([records], [packed], [records, packed])}) == 1
    packed.write_bytes(packed.read_bytes()[:-150])
    with pytest.raises(InputError, match=r"Set1\.tar\.gz is cut off"):
        build(packed, task="notes")


@pytest.mark.parametrize(
    ("content", "cause"), [("<root><TEXT>", "well-formed"), (record("other", "<CAD/>"), "Two different")]
)
def test_broken_or_conflicting_n2c2_records_are_refused(build, records, content, cause):
    save(records / "set3/100-02.xml", content)
    with pytest.raises(InputError, match=cause):
        build(records, task="notes")


@pytest.mark.parametrize("tags", ["", '<DATE TYPE="DATE"/>'])
def test_n2c2_sets_without_risk_factor_tags_can_be_scored_but_not_learned(build, records, tmp_path, tags):
    schema = build(records, task="notes").cohort.schema
    other = save(tmp_path / "testing-PHI-Gold-fixed/200-01.xml", record("other", tags)).parent
    with tarfile.open(packed := tmp_path / "testing-RiskFactors-noTags.tar.gz", "w:gz") as archive:
        archive.add(other, "records")
    for path in other, packed:
        with pytest.raises(InputError, match=f"{path.name}.* has a risk factor tag"):
            build(records, path, task="notes")
    assert read_patients(request_for("notes", other), schema).cohort.visit_ids.to_pylist() == ["200-01"]


def test_an_n2c2_record_without_conditions_is_a_negative(build, records):
    save(records / "set1/100-11.xml", record("untagged", ""))
    save(records / "set3/100-12.xml", record("smokes", "<SMOKER/>"))
    assert build(records, task="notes").targets[2:] == [[], []]
