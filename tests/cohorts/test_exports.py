"""Exports as hospitals really make them."""

import base64
import tarfile
from datetime import datetime

import pandas as pd
import pytest

from tests.cohorts.making import ASPIRIN, DRUG_HEADER, INSULIN, NOTE_HEADER, drug_examples, save, table
from visitbench.core.errors import InputError
from visitbench.core.settings import SourceSettings
from visitbench_cohorts.tables.table import open_table
from visitbench_cohorts.tables.times import StreamedTimes

EXPOSURE = "person_id visit_occurrence_id drug_exposure_start_date drug_concept_id drug_source_value"
VISITS = "person_id visit_occurrence_id visit_start_date visit_end_date"
GIVEN = [(1, 1, "2021-01-10", 0, "first"), (1, 2, "2021-06-15", 0, "second")]


def with_ids(data, ids):
    return table(data / "rx.csv", DRUG_HEADER, [(id_, at, at, f"d{at}") for id_ in ids for at in (1, 2)])


@pytest.mark.parametrize(
    "ids", [("1,000", "1"), ("7.0", "7"), ("1.000", "1"), ("1e+05", "100000"), ("'7", "7")]
)
def test_ids_that_tidying_would_merge_stay_apart(build, data, ids):
    assert build(with_ids(data, ids)).summary.patients == 2


def test_ids_that_r_or_a_spreadsheet_respelled_join_their_plain_forms(build, data):
    with_ids(data, ["1e+05", "1.2e+07", "12,345"])
    table(data / "patients.csv", "patient_id age", [(100_000, 1), (12_000_000, 2), (12_345, 3)])
    assert build(data).cohort.facts["age"].to_pylist() == [1, 2, 3]


@pytest.mark.parametrize("error", ["#DIV/0!", "#VALUE!", "inf", "-Infinity"])
def test_a_number_that_could_not_be_computed_is_missing(build, data, error):
    with_ids(data, "abc")
    table(data / "patients.csv", "patient_id age", [("a", 50), ("b", error), ("c", 70)])
    ages = build(data, inputs="drugs+age").cohort.examples.attributes["age"]
    assert ages == pytest.approx([50, float("nan"), 70], nan_ok=True)


@pytest.mark.parametrize(
    ("column", "rows"),
    [
        ("patient_id", [("1.23457E+11", 1, 1, "a"), ("1.23457E+11", 2, 2, "b")]),
        ("drug", [(1, 1, 1, "Humalog"), (1, 2, 2, "Humalog; Admelog")]),
        ("drug", [(1, 1, 1, "a"), (1, 2, 2, "['half a list")]),
    ],
)
def test_a_refusal_of_odd_cells_names_the_setting_that_settles_it(build, data, column, rows):
    path = table(data / "rx.csv", DRUG_HEADER, rows)
    with pytest.raises(InputError, match=f"--set cohort.as_written={column}"):
        build(path)
    assert drug_examples(build(path, as_written=column).cohort)[0][::4] == (str(rows[1][0]), [rows[1][3]])
    with pytest.raises(InputError, match="no such column"):
        build(path, as_written="drugs_")


def test_a_time_format_settles_rare_dates_and_is_obeyed_or_refused(build, data):
    path = table(data / "rx.csv", DRUG_HEADER, [(1, 1, "24|032", "later"), (1, 2, "23|365", "earlier")])
    with pytest.raises(InputError, match=r"cohort\.time_format"):
        build(path)
    assert build(path, time_format="%y|%j").targets == [["later"]]
    with pytest.raises(InputError, match="does not fit"):
        build(path, time_format="%d.%m.%Y")


def test_tied_visits_are_counted(build, data):
    rows = [(who, visit, 2014 + visit * (who == 3), f"d{visit}") for who in (1, 2, 3) for visit in (1, 2)]
    (caveat,) = build(table(data / "rx.csv", DRUG_HEADER, rows)).summary.caveats
    assert caveat.startswith("2 of the data's 3 patients have visits that start at the same time")


@pytest.mark.parametrize("placeholder", ["1900-01-01", "1970-01-01", "1899-12-30", "9999-12-31"])
@pytest.mark.parametrize("visit", [1, 2])
def test_a_placeholder_date_orders_no_visit(build, data, placeholder, visit):
    table(data / "drug_exposure.csv", EXPOSURE, GIVEN)
    stays = [(1, at, placeholder if at == visit else day, day) for _, at, day, *_ in GIVEN]
    table(data / "visit_occurrence.csv", VISITS, stays)
    built = build(data, drug_mapping="none")
    assert (built.targets, "1 placeholder date" in built.summary.caveats[0]) == ([["second"]], True)


def test_a_day_is_the_sources_own(build, data):
    moments = {
        "morning": "2021-01-10 09:00-08:00",
        "evening": "2021-01-10 21:00-08:00",
        "next": "2021-01-11 09:00-08:00",
    }
    rows = [(1, "", moment[:10], 0, drug, moment) for drug, moment in moments.items()]
    table(data / "drug_exposure.csv", f"{EXPOSURE} drug_exposure_start_datetime", rows)
    assert drug_examples(build(data, drug_mapping="none").cohort)[0][1:3] == (
        "2021-01-11",
        [["evening", "morning"]],
    )


def test_rows_of_a_visit_that_no_table_lists_are_reported(build, data):
    table(data / "drug_exposure.csv", EXPOSURE, GIVEN)
    table(data / "visit_occurrence.csv", VISITS, [(1, 1, "2021-01-10", "2021-01-11")])
    assert "The visit ID of 1 drug row is in no row" in build(data, drug_mapping="none").summary.caveats[0]


def test_an_omop_drug_with_only_a_concept_id_counts_against_the_coverage(build, data, reference):
    values = [(1, 0, "B01AB01"), (2, 0, ASPIRIN), (2, 1125315, ""), (2, 0, "4471")]
    table(data / "drug_exposure.csv", EXPOSURE, [(1, at, f"2021-0{at}-01", *drug) for at, *drug in values])
    built = build(data, reference=reference)
    assert (built.summary.coverage, built.targets) == (0.5, [["N02B"]])


@pytest.mark.parametrize(
    "names",
    [
        ("drug_exposure/000.csv", "drug_exposure/001.csv.gz"),
        ("drug_exposure_1.csv", "DRUG_EXPOSURE_2.csv"),
        ("data/drug_exposure/part-0.snappy.parquet", "data/drug_exposure/year=2021/part-1.parquet"),
    ],
)
def test_an_omop_table_may_be_several_files(build, data, names):
    for name, row, step in zip(names, GIVEN, (1, -1), strict=True):
        frame = pd.DataFrame([row], columns=EXPOSURE.split()).iloc[:, ::step]
        (data / name).parent.mkdir(parents=True, exist_ok=True)
        frame.to_parquet(data / name) if name.endswith("parquet") else frame.to_csv(data / name, index=False)
    built = build(data, drug_mapping="none")
    assert (built.summary.source, built.targets) == ("OMOP", [["second"]])


def meds(root, codes, described=None, **columns):
    """The first code is a visit of its own, and the rest are a second."""
    events = [(1, datetime(2100, 1 + bool(at), 1), code, 1 + bool(at)) for at, code in enumerate(codes)]
    for name in ("data", "metadata"):
        (root / name).mkdir(parents=True)
    pd.DataFrame(events, columns=["subject_id", "time", "code", "hadm_id"]).assign(**columns).to_parquet(
        root / "data/0.parquet"
    )
    pd.DataFrame(described or [], columns=["code", "description", "parent_codes"]).to_parquet(
        root / "metadata/codes.parquet"
    )
    return root


@pytest.mark.parametrize(
    ("code", "classes"),
    [
        (f"MEDICATION//START//Brand//{INSULIN}", ["A10A"]),
        (f"MEDICATION//Brand//Administered//{INSULIN}", ["A10A"]),
        (f"MEDICATION//Brand//Not Given//{INSULIN}", []),
        (f"MEDICATION//STOP//Brand//{INSULIN}", []),
        ("MEDICATION//START//Metformin//UNK", ["A10B"]),
        ("MEDICATION//START//Metformin//PO//mg", ["A10B"]),
        ("MEDICATION//STARTED//METFORMIN 500 MG", ["A10B"]),
        ("MEDICATION//STOPPED//METFORMIN 500 MG", []),
        ("MIMIC_IV_Drug/Metformin", ["A10B"]),
        ("RxNorm/6809", ["A10B"]),
        ("RxNorm//6809//start", []),  # A concept ID, which is no RxCUI.
        ("RxNorm//1503297//start", ["A10B"]),
        ("RxNorm//1503297//end", []),
        ("RxNorm Extension/OMOP1", ["A10A"]),
    ],
)
def test_each_meds_etls_layout_of_a_drug_is_read_and_counted(build, data, reference, code, classes):
    described = [(f"RxNorm//1503297//{end}", None, ["RxNorm/6809"]) for end in ("start", "end")]
    described.append(("RxNorm Extension/OMOP1", "Insulin 100 UNT/ML", None))
    built = build(meds(data, ["ATC/C05BA03", "ATC/J01CA04", code], described), reference=reference)
    assert (built.targets, built.summary.steps[0].count) == ([[*classes, "J01C"]], 3)


def test_meds_events_that_name_their_omop_table_are_read_whatever_their_vocabulary(build, data):
    meds(data, ["SNOMED/1", "SNOMED/2", "SNOMED/3"], table=["condition_occurrence"] * 2 + ["observation"])
    assert build(data, task="diagnoses").targets == [["SNOMED/2"]]


def test_a_meds_root_that_still_holds_its_etls_mimic_tables_is_meds(build, data):
    meds(data / "MEDS_cohort", ["DRUG//a", "DRUG//b"])
    for folder in ("pre_MEDS/hosp", "raw_input/hosp", "MEDS_cohort/shard_events"):
        table(data / folder / "admissions.csv", "subject_id hadm_id admittime", [])
    assert build(data, drug_mapping="none").summary.source == "MEDS"


@pytest.mark.parametrize(
    ("name", "kind"), [("omop.zip", "Unpack"), ("omop.tar.gz", "Unpack"), ("cdm.duckdb", "database")]
)
def test_an_archive_or_a_database_is_named_as_one(build, data, name, kind):
    tarfile.open(data / name, "w:gz").close()
    for given in (data, data / name):
        with pytest.raises(InputError, match=f"{name} is .*{kind}"):
            build(given)


def test_a_folder_that_is_not_recognised_gets_a_message_about_the_folder(build, data):
    save(data / "admissionDx.csv", "")
    table(data / "medication.csv", "patientunitstayid drugname", [(1, "x")])
    with pytest.raises(InputError, match=f"The folder {data} is not MIMIC, OMOP"):
        build(data)


def notes(data, text):
    return table(data / "notes.csv", NOTE_HEADER, [(1, 1, 1, text, "a"), (1, 2, 2, "BP <120 and >80", "b")])


def test_html_is_read_as_its_visible_text(build, data):
    page = "<html><style>p{color:red}</style><p>No <b>fever</b> &amp; well.</p><p>Home.</p></html>"
    assert build(notes(data, page), task="notes").texts == ["No fever & well.\n\nHome.", "BP <120 and >80"]


@pytest.mark.parametrize(
    ("text", "kind"),
    [(r"{\rtf1\ansi No fever.}", "RTF"), (base64.b64encode(b"Seen today, 12 hours on.").decode(), "base64")],
)
def test_an_encoded_note_is_refused_by_name(build, data, text, kind):
    with pytest.raises(InputError, match=f"row 2: this note is .*{kind}"):
        build(notes(data, text), task="notes")


def test_the_rows_of_one_note_keep_the_files_order(build, data):
    rows = [(1, 1, 1, "no evidence of", "a"), (1, 1, 1, "a pneumonia", "a"), (1, 2, 2, "well", "")]
    assert (
        build(table(data / "notes.csv", NOTE_HEADER, rows), task="notes").texts[0]
        == "no evidence of\n\na pneumonia"
    )


def test_quotes_behind_backslashes_are_refused_but_a_backslash_before_a_doubled_quote_is_text(build, data):
    assert build(notes(data, 'a\\"b'), task="notes").texts[0] == 'a\\"b'
    save(data / "notes.csv", NOTE_HEADER.replace(" ", ",") + '\n1,1,1,"2\\" long",a\n1,2,2,x,b\n')
    with pytest.raises(InputError, match="backslash before its quotes"):
        build(data, task="notes")


@pytest.mark.parametrize("second", ["2021-01-31 12:00:00", "1/31/2021 12:00 PM", " 2021-01-31T12:00 "])
def test_times_that_are_taken_from_the_stream_equal_those_read_as_text(data, second):
    path = save(data / "rx.csv", f"title\nid,start\n1,2021-01-30\n\n2,\n3,{second}\n")
    source, starts = open_table(path, ["id", "start"]), StreamedTimes("start")
    found = starts.read(source, source.read("id", "start", sift=starts).start, SourceSettings())
    assert list(found) == pytest.approx([1611964800, float("nan"), 1612094400], nan_ok=True)
