import io
import zipfile

import pandas as pd
import pytest

from visitbench.core.errors import InputError
from visitbench_cohorts import meps

PEOPLE = {
    **{"sex": [2, 1], "age53x": [45, -1], "racethx": [2, 1], "region53": [1, -1]},
    **{"povcat23": [5, 1], "inscov23": [1, 3], "ipdis23": [3, 0], "ertot23": [0, 0], "unwanted": [7, 7]},
}
CONTENTS = {
    "h248a": {"RXDRGNAM": ["ASPIRIN", "-15"], "RXNDC": ["-15", "00002140701"]},
    "h249": {"ICD10CDX": ["I10", "-15"]},
    "h251": PEOPLE,
}


def zipped(name, columns):
    table, packed = io.BytesIO(), io.BytesIO()
    ids = {"DUPERSID": ["2790001101", "2790001102"], "PANEL": [27, 27]}
    pd.DataFrame(ids | columns).to_stata(table, write_index=False, value_labels={"PANEL": {27: "27 Panel"}})
    with zipfile.ZipFile(packed, "w") as archive:
        archive.writestr(f"{name.upper()}.DTA", table.getvalue())
    return packed.getvalue()


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    monkeypatch.setitem(meps.FILES, 2023, [file._replace(rows=2) for file in meps.FILES[2023]])
    (folder := tmp_path / "mirror").mkdir()
    for name, columns in CONTENTS.items():
        (folder / f"{name}dta.zip").write_bytes(zipped(name, columns))
    return folder


def test_codes_become_words_and_negative_numbers_become_blanks(mirror, data, capsys):
    meps.fetch(data, "2023", str(mirror), print)
    assert "Never try to identify anyone" in capsys.readouterr().out
    visits, drugs, diagnoses = (
        pd.read_csv(data / f"{name}.csv.gz", dtype=str, keep_default_na=False).to_numpy()[:, 3:].tolist()
        for name in ("visits", "prescriptions", "diagnoses")
    )
    assert visits == [
        ["45", "female", "white", "high", "private", "northeast", "1", "0"],
        ["", "male", "hispanic", "poor", "none", "", "0", "0"],
    ]
    assert (drugs, diagnoses) == ([["ASPIRIN", ""], ["", "00002140701"]], [["I10"]])


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"<html>Page not found</html>", "error page"),
        (zipped("h251", PEOPLE)[:-40], "cut off"),
        (zipped("h251", {"sex": [1, 2]}), "has no column 'AGE53X'"),
    ],
    ids=["page", "cut", "columns"],
)
def test_a_broken_download_writes_nothing(mirror, data, content, cause):
    (mirror / "h251dta.zip").write_bytes(content)
    with pytest.raises(InputError, match=f"h251dta.zip.*{cause}"):
        meps.fetch(data, "2023", str(mirror), print)
    assert not list(data.iterdir())


def test_a_file_with_other_rows_than_ahrqs_is_refused(mirror, data):
    meps.FILES[2023][0] = meps.PublicFile("h248a", 3)
    with pytest.raises(InputError, match="has 2 rows, where AHRQ's file has 3"):
        meps.fetch(data, "2023", str(mirror), print)


def test_a_users_own_tables_are_never_replaced(mirror, data):
    (data / "visits.csv.gz").write_text("mine")
    with pytest.raises(InputError, match="left alone"):
        meps.fetch(data, "2023", str(mirror), print)


@pytest.mark.parametrize("years", ["2016-2018", "2021-2017", "latest", "2024"])
def test_unknown_years_are_refused(years):
    with pytest.raises(InputError, match="2017-2023"):
        meps.parse_years(years)


def test_the_public_files_give_the_known_cohort(build, shared_data, data):
    meps.fetch(data, meps.USUAL_YEARS, str(shared_data / "meps-upstream"), print)
    settings = {"task": "diagnoses", "inputs": "drugs+diagnoses+age", "reference": shared_data / "reference"}
    fetched = build(data, **settings)
    assert (fetched.digest, fetched.summary.source) == (
        build(shared_data / "meps", **settings).digest,
        "MEPS",
    )
