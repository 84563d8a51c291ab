import subprocess
import sys
import traceback
from datetime import datetime

import pandas as pd
import pytest

from tests.cohorts.making import ASPIRIN, DRUG_HEADER, HEPARIN, INSULIN, NOTE_HEADER, as_csv, save, table
from visitbench.core import limits
from visitbench.core.errors import InputError, TaskUnavailableError

ROWS = [
    ("007", 30, "2023-12-30", "café extract"),
    ("007", 20, "2024-02-01", "co-codamol, oral"),
    ("007", 20, "2024-02-01", "insulin"),
    ("007", 10, "2024-10-02", "warfarin"),
    ("7", 10, "2024-01-02", "insulin"),
    ("7", 20, "2024-01-15", "warfarin"),
]
CLEAN = as_csv(DRUG_HEADER, ROWS)
FRAME = pd.DataFrame(ROWS, columns=DRUG_HEADER.split())


@pytest.fixture
def expected(build, tmp_path):
    built = build(save(tmp_path / "clean.csv", CLEAN))
    assert (built.visits, built.targets[0]) == (["20", "10", "20"], ["co-codamol, oral", "insulin"])
    return built.digest


@pytest.fixture
def visit_order(build, data):
    """The order of visits 0, 1, 2... with these times."""

    def visit_order(*times, **settings):
        rows = [(1, visit, time, "text", "x") for visit, time in enumerate(times)]
        return list(
            map(int, build(table(data / "notes.csv", NOTE_HEADER, rows), task="notes", **settings).visits)
        )

    return visit_order


FORMS = {
    "tabs.tsv.gz": as_csv(DRUG_HEADER, ROWS, delimiter="\t"),
    "semicolons.csv": "\ufeffsep=;\r\n" + as_csv(DRUG_HEADER, ROWS, delimiter=";", lineterminator="\r\n"),
    "bars.txt": as_csv(DRUG_HEADER, ROWS, delimiter="|"),
    "title.csv": 'Drug export, by time\n\n"Ward 3, all"\n' + CLEAN,
    "empty-rows.csv": CLEAN.replace("warfarin\n", "warfarin\n\n,,,\n  \n"),
    "headers.csv": CLEAN.replace("patient_id,visit_id,time,drug", " Patient ID,VisitId,TIME ,Drug"),
    "spaced.csv": CLEAN.replace(",warfarin", ', "warfarin"'),
    "no-last-newline.csv": CLEAN.rstrip(),
    "reversed-and-doubled.csv": as_csv(DRUG_HEADER, ROWS[::-1] * 2),
    "spellings.csv": CLEAN.replace("é", "e\u0301")
    + "007,20.0,2024-02-01,insulin\n7, 10 ,, INSULIN \n7,10,,NULL\n",
}


@pytest.mark.parametrize("name", FORMS)
def test_text_files_as_people_save_them_give_the_same_cohort(build, data, expected, name):
    save(data / name, FORMS[name])
    assert build(data).digest == expected


def test_parquet_and_workbooks_give_the_same_cohort(build, data, expected):
    typed = FRAME.assign(time=pd.to_datetime(FRAME.time), visit_id=FRAME.visit_id.astype(float))
    typed.to_parquet(data / "drugs.parquet")
    with pd.ExcelWriter(data / "drugs.xlsx") as book:
        pd.DataFrame({"About": ["An export"]}).to_excel(book, sheet_name="Cover")
        typed.to_excel(book, sheet_name="Rows", startrow=2, startcol=1)
    assert build(data / "drugs.parquet").digest == build(data / "drugs.xlsx").digest == expected


def test_a_parquet_table_somewhere_under_data_is_not_taken_for_meds(build, data, expected):
    (data / "export").mkdir()
    FRAME.to_parquet(data / "export/drugs.parquet")
    assert build(data / "export").digest == expected


def test_several_files_are_joined_only_when_each_is_named(build, data, expected):
    halves = table(data / "a.csv", DRUG_HEADER, ROWS[:2]), table(data / "b.csv", DRUG_HEADER, ROWS[2:])
    assert build(*halves).digest == expected
    with pytest.raises(InputError, match=r"a\.csv, b\.csv"):
        build(data)


def test_other_headers_are_named_in_the_settings(build, data, expected):
    path = table(data / "drugs.csv", "MRN visit_id Start drug", ROWS)
    assert build(path, columns={"patient_id": "mrn", "time": "Start"}).digest == expected
    with pytest.raises(InputError, match="no column 'patient_id' or 'time'"):
        build(path)
    with pytest.raises(InputError, match="Did you mean 'patient_id'"):
        build(path, columns={"patient": "MRN"})


@pytest.mark.parametrize(
    "layout",
    [
        "%d/%m/%Y", "%m/%d/%Y %I:%M %p", "%d.%m.%y %H:%M", "%Y/%m/%d", "%Y%m%d", "%d-%b-%y", "%d%b%Y",
        "%B %d, %Y", "%Y-%m-%dT%H:%M:%S.%f+01:00", "%Y-%m-%d %I:%M %p", "%d%b%Y:%H:%M:%S", "%Y-%m",
        "%m%d%Y", "%d%m%Y", "%-m%d%Y.0", "%m%d%Y %H:%M", "%d%m%Y%H%M", "%Y%m%d%H%M%S",
    ],
)  # fmt: skip
def test_date_spellings_keep_the_order(visit_order, layout):
    dates = datetime(2024, 10, 2, 9), datetime(2023, 12, 30, 15), datetime(2024, 2, 11, 9)
    assert visit_order(*(date.strftime(layout) for date in dates)) == [1, 2, 0]


@pytest.mark.parametrize(
    "times",
    [
        ("10", "-2", "9.5"),
        ("112152023", "12522", "12152023"),
        ("100300", "100001", "100299"),
        ("20240501", "202404290930", "2024-04-30"),
        ("10,25", "0,5", "9"),
        ("1,200.5", "9", "999"),
        ("1.200.000", "9", "1.000"),
        ("2024-01-01T12:00-05:00", "2024-01-01T13:00+02:00", "2024-01-01 12:00"),
        ("1/13/2024 1:00 PM", "1/13/2024 12:30 AM", "13 Jan 2024 11:00"),
    ],
)
def test_numbers_and_clocks_are_ordered_by_value(visit_order, times):
    assert visit_order(*times) == [1, 2, 0]


def test_dates_that_read_two_ways_need_a_choice(visit_order):
    with pytest.raises(InputError, match=r"column 'time', row 2.*date_order=day-first"):
        visit_order("01/02/2024", "02/01/2024")
    assert visit_order("01/02/2024", "02/01/2024", date_order="day-first") == [1, 0]
    assert visit_order("01/02/2024", "02/01/2024", date_order="month-first") == [0, 1]


@pytest.mark.parametrize(
    ("times", "cause"),
    [
        (("01/13/2024", "13/01/2024"), "row 3: this date cannot be month-first"),
        (("2024-01-01", "2024-13-01"), "row 3: this is not a date"),
        (("2024-01-01", "2024-02-30"), "row 3: this is not a date"),
        (("2024-01-01", "March"), "row 3: this is not a date"),
        (("2024-01-01", "now"), "row 3: this is not a date"),
        (("2024-01-01", "45300", "2024-01-02"), "row 3: this is not a date"),
        (("01022024", "02012024"), "row 2: the day may come first"),
        (("12152023", "01202024", "99999999"), "row 4: this is not a date"),
        (("121523", "012024"), "row 2: six digits may be a number or a date"),
        (("999", "1.234"), "row 3: the mark may be"),
        (("1", ""), "row 3: no row of this visit has a time"),
    ],
)
def test_times_that_cannot_be_trusted_are_refused(visit_order, times, cause):
    with pytest.raises(InputError, match=cause):
        visit_order(*times)


@pytest.fixture
def coded(build, data, reference):
    def coded(column, *codes, reference=reference):
        rows = [(1, min(number, 1), min(number, 1), code) for number, code in enumerate(codes)]
        return build(
            table(data / "drugs.csv", f"patient_id visit_id time {column}", rows), reference=reference
        )

    return coded


@pytest.mark.parametrize(
    "codes",
    [
        ("63323026200", "2140701", "338004904"),
        ("63323026200.0", "2140701.0", "338004904.0"),
        ("63323-262-00", "0002-1407-01", "00338-0049-4"),
        ("6.3323026200E+10", "2.140701e6", "3.38004904E8"),
    ],
)
def test_ndcs_survive_spreadsheets(coded, codes):
    assert coded("ndc", *codes).digest == coded("ndc", HEPARIN, ASPIRIN, INSULIN).digest


def test_ndcs_stored_as_floats_survive(coded, build, data, reference):
    rows = {
        "patient_id": 1,
        "visit_id": [0, 1, 1],
        "time": [0, 1, 1],
        "ndc": [float(HEPARIN), float(INSULIN), None],
    }
    pd.DataFrame(rows).to_parquet(data / "floats.parquet")
    assert build(data / "floats.parquet", reference=reference).digest == coded("ndc", HEPARIN, INSULIN).digest


def test_a_nested_parquet_column_is_refused(build, data):
    FRAME.assign(drug=[{"name": "a"}] * len(FRAME)).to_parquet(data / "drugs.parquet")
    with pytest.raises(InputError, match="neither text"):
        build(data)


def test_scientific_notation_that_lost_digits_is_refused(coded):
    with pytest.raises(InputError, match="column 'ndc', row 3: a number in scientific notation"):
        coded("ndc", ASPIRIN, "6.33E+10")


def test_atc_codes_need_no_reference_but_use_one_at_hand(coded):
    bare = coded("atc", "B01A", "a10ab01", "N02BA", "N02", reference=None)
    assert (bare.targets, bare.cohort.schema.interactions, bare.summary.unmapped) == (
        [["A10A", "N02B"]],
        None,
        {"n02": 1},
    )
    assert coded("atc", "B01A", "a10ab01", "N02BA").cohort.schema.interactions == ((0, 1),)


def test_rxcuis_are_mapped(coded):
    assert coded("rxcui", "1191", "6809.0").targets == [["A10B"]]


def test_drugs_with_and_without_a_leading_zero_differ(coded):
    assert coded("drug", "0331", "331").targets == [["331"]]


def test_an_awkward_note_is_one_record_wherever_a_block_ends(build, data, monkeypatch):
    monkeypatch.setattr("visitbench_cohorts.tables.delimited._BLOCK", 256)
    texts = [f'a, "b"\r\n1,2,3,row,x\r\n{"c" * number}.' for number in range(60)]
    path = table(data / "notes.csv.gz", NOTE_HEADER, [(1, n, n, text, "x") for n, text in enumerate(texts)])
    assert build(path, task="notes").texts == [text.replace("\r\n", "\n") for text in texts]


def test_invisible_differences_in_notes_do_not_change_the_cohort(build, data):
    rows = [(1, 1, 1, "cafe\u0301\xa0noir", "x"), (1, 2, 2, "plain", "")]
    assert build(table(data / "notes.csv", NOTE_HEADER, rows), task="notes").texts == ["café noir", "plain"]


@pytest.mark.parametrize("order", [1, -1])
def test_a_visits_notes_are_joined_in_time_with_all_their_labels(build, data, order):
    rows = [
        (1, 1, 2, "evening", "b | A"),
        (1, 1, 1, "morning", "a|"),
        (1, 2, 3, "next", ""),
        (1, 3, 4, "last", "a"),
    ]
    table(data / "notes.csv", NOTE_HEADER, [*rows, (1, 4, 5, " ", "")][::order])
    save(data / "labels.csv", "Label;Description\nA;the first\n")
    built = build(data, task="notes")
    assert (built.texts, built.targets) == (["morning\n\nevening", "next", "last"], [["a", "b"], [], ["a"]])
    assert built.cohort.schema.descriptions == ("the first", "b")


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ([("t", "a"), ("t", "b"), ("t", "a; b")], "Join them with"),
        ([("t", ""), ("t", "")], "has a label"),
        ([("t", "a"), ("t" * (limits.NOTE_LENGTH.most + 1), "a")], "limit is 1,000,000"),
        ([("t", "a"), ("t" * 9_000_000, "a")], "limit of 1,000,000"),
        ([("t", "a"), ("t", "|".join(map(str, range(limits.LABELS.most))))], "labels; the limit is 10,000"),
    ],
)
def test_notes_that_would_be_misread_are_refused(build, data, rows, cause):
    path = table(data / "notes.csv", NOTE_HEADER, [(1, n, n, *row) for n, row in enumerate(rows)])
    with pytest.raises(InputError, match=cause):
        build(path, task="notes")


def test_a_table_for_the_other_task_is_unavailable_rather_than_bad(build, data):
    with pytest.raises(TaskUnavailableError, match=r"No notes: drugs\.csv"):
        build(save(data / "drugs.csv", CLEAN), task="notes")


SECRET = as_csv(DRUG_HEADER, [(f"SECRET{row}", row, row, "SECRET") for row in range(5000)])
FAULTS = {
    "cut.csv.gz": (SECRET, lambda content: content[: len(content) * 6 // 10], "cut off"),
    "quote.csv": (SECRET + 'SECRET,1,1,"SECRET\nmore', bytes, "ends inside a quote"),
    "swallowed.csv": (SECRET + '1,1,1,"SECRET\n1,1,1,SECRET"\n', bytes, "column 'drug', row 5002"),
    "listed.csv": (SECRET + "1,1,1,SECRET|SECRET\n", bytes, "row 5002: this cell lists several"),
    "ragged.csv": ("Title\n" + SECRET + "SECRET,1\n", bytes, "row 5003: 2 cells"),
    "merged.csv": (SECRET + "\n,1,1,SECRET\n", bytes, "column 'patient_id', row 5003"),
    "latin.csv": (
        SECRET + "1,1,1,SECRET é\n",
        lambda content: content.decode().encode("latin-1"),
        "not UTF-8",
    ),
    "wide.csv": (SECRET, lambda content: content.decode().encode("utf-16"), "not UTF-8"),
    "headless.csv": (SECRET.split("\n", 1)[1], bytes, "no column"),
    "twice.csv": ("patient_id,visit_id,time,drug,Drug\n1,1,1,SECRET,b\n", bytes, "two columns named 'drug'"),
    "empty.csv": ("", bytes, "is empty"),
    "text.parquet": (SECRET, bytes, "not a Parquet file"),
    "text.xlsx": (SECRET, bytes, "not an Excel workbook"),
}


@pytest.mark.parametrize("name", FAULTS)
def test_a_faulty_file_is_named_without_its_values_and_nothing_is_cached(build, data, store, name):
    text, damage, cause = FAULTS[name]
    path = save(data / name, text)
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(InputError, match=f"{name}.*{cause}") as caught:
        build(path)
    assert "SECRET" not in "".join(traceback.format_exception(caught.value))
    assert not store.exists()


def test_a_fault_early_in_a_long_file_ends_the_process_cleanly(data):
    path = save(data / "long.csv.gz", CLEAN + "1,2\n" + "1,1,1,a drug with a long name\n" * 2_000_000)
    code = "from visitbench_cohorts.tables.table import *; import sys"
    code += "; open_table(Path(sys.argv[1]), ['drug']).read('drug')"
    done = subprocess.run([sys.executable, "-c", code, path], capture_output=True, text=True, timeout=20)
    assert done.returncode == 1 and "row 8" in done.stderr.splitlines()[-1]


def test_six_digits_are_dates_once_their_order_is_given(visit_order):
    assert visit_order("12024", "121523", date_order="month-first") == [1, 0]


@pytest.fixture
def two_files(build, data):
    def two_files(*times):
        files = [table(data / f"{n}.csv", DRUG_HEADER, [(1, n, time, n)]) for n, time in enumerate(times)]
        return build(*files)

    return two_files


@pytest.mark.parametrize("times", [("20240501", "2023-05-01"), ("01202024", "20231215"), ("12", "3")])
def test_files_share_one_time_scale(two_files, times):
    assert two_files(*times).visits == ["0"]


@pytest.mark.parametrize(
    ("times", "cause"),
    [(("2023-05-01", "45413"), r"dates in 0\.csv but numbers in 1\.csv"), (("999", "1.200"), "mark may be")],
)
def test_files_whose_times_cannot_be_compared_are_refused(two_files, times, cause):
    with pytest.raises(InputError, match=cause):
        two_files(*times)


@pytest.fixture
def labelled(build, data):
    def labelled(*cells):
        rows = [(1, number, number, "text", cell) for number, cell in enumerate(cells)]
        return build(table(data / "notes.csv", NOTE_HEADER, rows), task="notes")

    return labelled


@pytest.mark.parametrize(
    "cells",
    [
        ("['a', 'é, b']", "[]", "['a']"),
        ("['a'\n 'é, b']", "[None]", "['a' nan]"),
        ('["a","\\u00e9, b"]', "[ ]", '["a"]'),
        ("{'a', 'é, b'}", "set()", "('a',)"),
        ('{a,"é, b"}', "{}", "[a]"),
    ],
)
def test_lists_in_brackets_are_labels(labelled, cells):
    assert labelled(*cells).targets == [["a", "é, b"], [], ["a"]]


def test_lists_of_numbers_are_split_and_names_with_brackets_are_not(labelled):
    built = labelled("[1 2]", "[250.00, 1]", "[D]Cough [dry]")
    assert built.targets == [["1", "2"], ["1", "250.00"], ["[D]Cough [dry]"]]


@pytest.mark.parametrize("cell", ["['a', 'b", "['a' ... 'z']", "[['a'], ['b']]", "[np.str_('a')]"])
def test_a_list_that_cannot_be_read_is_refused(labelled, cell):
    with pytest.raises(InputError, match="column 'labels', row 3: this list in brackets"):
        labelled("a", cell)


def test_parquet_lists_are_labels_but_not_drugs(build, data):
    lists = [["a", None, "b"], [], None, ["a"]]
    rows = {"patient_id": 1, "visit_id": range(4), "time": range(4), "text": "t"}
    pd.DataFrame(rows).assign(labels=lists, drug=lists).to_parquet(data / "rows.parquet")
    assert build(data, task="notes").targets == [["a", "b"], [], [], ["a"]]
    with pytest.raises(InputError, match="column 'drug', row 1: this cell lists several"):
        build(data)


@pytest.mark.parametrize(
    ("column", "cells"),
    [
        *(("drug", ("b", "c", cell)) for cell in ("b; c", "B,c", "b; new", "['b', 'new']")),
        ("atc", ("B01A", "A10A", "N02B, C07A")),
        ("ndc", (ASPIRIN, INSULIN, f"{HEPARIN};{ASPIRIN}")),
    ],
)
def test_a_cell_with_several_drugs_is_refused(coded, column, cells):
    with pytest.raises(InputError, match=f"column '{column}', row 4: this cell lists several"):
        coded(column, *cells)


def test_a_drugs_name_may_hold_commas_and_brackets(coded):
    names = ["[18F] FDG", "heparin 5,000 units", "insulin, regular"]
    assert coded("drug", "['insulin']", "[]", *names).targets == [names]


def test_codes_as_labels_keep_their_digits_and_descriptions(labelled, data):
    rows = [("250.00", "diabetes"), ("428", "any failure"), ('="428.0"', "congestive")]
    table(data / "labels.csv", "label description", rows)
    schema = labelled("250.00|250.0", "428.0", "428", "").cohort.schema
    assert schema.labels == ("250.0", "250.00", "428", "428.0")
    assert schema.descriptions == ("250.0", "diabetes", "any failure", "congestive")
    assert labelled("428.0", "").targets == [["428.0"], []]


def test_whole_number_labels_that_pandas_saved_as_floats_are_restored(labelled):
    assert labelled("1.0", "", "2.0").digest == labelled("1", "", "2").digest


@pytest.mark.parametrize(
    ("column", "codes", "classes"),
    [("rxcui", ("1191", "6809", "5"), ["A10B", "C05B"]), ("atc", ("N02B", "A10B", "XX"), ["A10B"])],
)
def test_the_name_stands_in_for_an_unknown_code_except_beside_atc(
    build, data, reference, column, codes, classes
):
    rows = [(1, min(n, 1), min(n, 1), code, "heparin") for n, code in enumerate(codes)]
    path = table(data / "drugs.csv", f"patient_id visit_id time {column} drug", rows)
    assert build(path, reference=reference).targets == [classes]
