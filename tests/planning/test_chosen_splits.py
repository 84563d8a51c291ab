import random

import numpy as np
import pytest

from tests.cohorts.making import table
from tests.harness import QUICK, rows, sweep
from visitbench import api
from visitbench.core.errors import InputError
from visitbench.results.runs import load_results
from visitbench.store.cohorts import read_cohort, read_split

SITES = ["north"] * 30 + ["south"] * 25 + ["tiny"] * 3 + [""] * 2


def own_folder(folder, prefix="p", drugs="abcdefgh"):
    """Patient n's three visits are in the years from 2015 + n % 5."""
    rng = random.Random(prefix)
    visits = [
        (f"{prefix}{n}", at, f"{2015 + n % 5 + at}-06-01", site)
        for n, site in enumerate(SITES)
        for at in range(3)
    ]
    table(folder / "visits.csv", "patient_id visit_id time site", visits)
    given = [(who, at, drug) for who, *_ in visits[::3] for at, drug in enumerate(rng.sample(drugs, 3))]
    table(folder / "prescriptions.csv", "patient_id visit_id drug", given)
    return folder


@pytest.fixture
def split(tmp_path):
    """Runs, and gives the cohort's record with each split's patients by role."""

    def run(**changes):
        sweep(
            own_folder(tmp_path / "own"),
            tmp_path,
            **{"splits": None if "split.by" in changes.get("settings", {}) else 2} | changes,
        )
        (results,) = load_results(tmp_path)
        (record,) = results.run.cohorts
        cohort = read_cohort(results.store, record.summary.digest)
        ids = np.array(cohort.patient_ids.to_pylist())[cohort.examples.patients]
        sides = [
            [{*ids[getattr(read_split(results.store, digest), role)]} for role in ("train", "valid", "test")]
            for digest in record.rows
        ]
        assert all(sum(map(len, one)) == len(set.union(*one)) and all(one) for one in sides)
        return record, sides

    return run


def test_each_site_is_tested_in_turn_and_gets_an_interval_of_its_own(split, tmp_path):
    record, sides = split(settings={"split.by": "Site"}, models=[QUICK, "popularity"])
    assert record.design.names == ("north", "south")
    assert [test for *_, test in sides] == [
        {f"p{n}" for n in numbers} for numbers in (range(30), range(30, 55))
    ]
    assert {"p55", "p59"} <= sides[0][0] | sides[0][1]
    sites = api.report("prescriptions", out=tmp_path)["prescriptions-sites"]
    assert (list(sites["Tested on"]), list(sites.Patients)) == (["north", "south"], [30, 25])
    assert (sites["Popularity ±"] > 0).all()


@pytest.mark.parametrize("time", [2019, "2019-01-01", "2019-03"])
def test_a_later_period_tests_only_patients_who_are_new_in_it(split, time):
    record, sides = split(settings={"split.at": time})
    assert sides[0][2] == sides[1][2] == {f"p{n}" for n in range(60) if n % 5 >= 3}
    assert record.design.steps[0].dropped == 12


def test_a_split_file_is_followed_and_what_it_misses_is_counted(split, tmp_path):
    listed = [(f"p{n}", ["Train", "train", "validation", "TEST"][n % 4]) for n in range(56)]
    path = table(tmp_path / "split.csv", "patient_id split", [*listed, ("nobody", "test")])
    record, sides = split(settings={"split.file": str(path)}, splits=1)
    assert sides[0][1:] == [{f"p{n}" for n in range(first, 56, 4)} for first in (2, 3)]
    assert "4 patients whom the split file does not list, and 1 ID" in record.design.caveats[0]
    (row,) = (row for row in rows(tmp_path / "prescriptions/summary.csv") if row["metric"] == "prauc")
    assert float(row["ci_low"]) < float(row["mean"]) < float(row["ci_high"])


@pytest.mark.parametrize(
    ("listed", "message"),
    [
        (
            [("p1", "train"), ("p2", "test"), ("p1", "test")],
            "row 4: an earlier row puts this patient on another side",
        ),
        ([("p1", "train"), ("p2", "fold 2")], "row 3: this is not train, valid or test"),
        ([("1", "train"), ("2", "test")], "Do the IDs match"),
    ],
)
def test_a_faulty_split_file_is_refused(split, tmp_path, listed, message):
    with pytest.raises(InputError, match=message):
        split(settings={"split.file": str(table(tmp_path / "split.csv", "patient_id split", listed))})


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"split.by": "sight"}, "Did you mean 'site'"),
        ({"split.at": "soon"}, "must be a date"),
        ({"split.at": 2030}, "no patient's first example"),
        ({"split.att": 2019}, "Did you mean 'at'"),
        ({"split.by": "site", "split.at": 2019}, "Give one of them"),
    ],
)
def test_a_split_that_cannot_be_made_is_refused(split, settings, message):
    with pytest.raises(InputError, match=message):
        split(settings=settings)


def test_shifted_dates_cannot_be_split_by_time(simulated_mimic, tmp_path):
    with pytest.raises(InputError, match="shifted"):
        sweep(simulated_mimic, tmp_path, settings={"split.at": 2150})


def test_another_data_set_is_tested_in_the_training_vocabulary(split, tmp_path):
    other = own_folder(tmp_path / "other", "q", "abcdefgz")
    for path in other.iterdir():
        path.write_text(path.read_text().replace("q7,", "p7,"))
    record, ((train, valid, test), _) = split(test_data=[other], models=["logistic"])
    assert (len(train | valid), {id_[0] for id_ in test}, record.summary.labels) == (60, {"q"}, 8)
    assert "an ID that the training data has too: 1 patient" in record.summary.caveats[0]
    assert "training lacks them: 1 of its drugs" in record.summary.caveats[1]


def test_the_training_data_cannot_be_its_own_test_data(split, tmp_path):
    with pytest.raises(InputError, match="Every patient's ID is in --data too"):
        split(test_data=[tmp_path / "own"])


def test_copies_of_a_patients_notes_stay_on_one_side_and_other_copies_are_counted(tmp_path):
    rng = random.Random(0)
    written = [
        (n, at, " ".join(f"w{rng.randrange(2000)}" for _ in range(12)), rng.choice("ab"))
        for n in range(60)
        for at in (1, 2)
    ]
    lines = [(f"{copy}{n}", at, at, text, label) for n, at, text, label in written for copy in "AB"]
    path = table(tmp_path / "notes.csv", "patient_id visit_id time text labels", lines)
    sweep(path, tmp_path / "twins", suite="notes", models=["tfidf"], splits=5)
    assert api.summary("notes", out=tmp_path / "twins").set_index("metric")["mean"].macro_auc < 0.65
    assert not load_results(tmp_path / "twins")[0].run.cohorts[0].design.caveats

    table(
        path,
        "patient_id visit_id time text labels",
        [(n, at, at, "Form." if at == 1 else text, label) for n, at, text, label in written],
    )
    sweep(path, tmp_path / "forms", suite="notes", models=["prevalence"])
    (caveat,) = load_results(tmp_path / "forms")[0].run.cohorts[0].design.caveats
    assert caveat.startswith("12 of the 24 test notes are also in training")
