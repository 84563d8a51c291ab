import shutil

import pandas as pd
import pytest
from sklearn.metrics import average_precision_score

from tests.harness import rows, sweep

KEYS = ["patient_id", "visit_id", "label"]


@pytest.fixture(scope="module")
def out(simulated_mimic, small_encoder, tmp_path_factory):
    out = tmp_path_factory.mktemp("results")
    settings = {"epochs": 1, "width": 16, "encoder": small_encoder}
    sweep(simulated_mimic, out, suite="demo", models=["arci", "logistic", "dslam"], settings=settings)
    return out


def test_exported_predictions_give_the_reported_score(cli, out, tmp_path):
    cli("export", "--suite", "demo", "--out", out, "--to", "all.parquet")
    table = pd.read_parquet(tmp_path / "all.parquet")
    assert list(table) == ["cohort", "model", "split", *KEYS, "score", "truth"]
    assert (tmp_path / "all.parquet").stat().st_mode & 0o777 == 0o600
    visits = table.query("model == 'arci'").groupby("visit_id")
    prauc = sum(average_precision_score(visit.truth, visit.score) for _, visit in visits) / len(visits)
    (row,) = (r for r in rows(out / "demo/scores.csv") if (r["model"], r["metric"]) == ("arci", "prauc"))
    assert (float(row["value"]), int(row["n"])) == (pytest.approx(prauc), len(visits))


@pytest.mark.parametrize(
    ("model", "weights"), [("arci", True), ("arci", False), ("logistic", True), ("dslam", True)]
)
def test_predict_reproduces_the_stored_scores(cli, out, simulated_mimic, tmp_path, model, weights):
    shutil.copytree(out, tmp_path / "results", ignore=None if weights else shutil.ignore_patterns("weights"))
    cli("export", "--suite", "demo", "--to", "stored.parquet")
    said = cli("predict", "--suite", "demo", "--model", model, "--data", simulated_mimic, "--to", "new.csv")
    assert "not clinical advice" in said
    assert ("trained again" in said) != weights
    stored = pd.read_parquet(tmp_path / "stored.parquet").query("model == @model")
    both = stored.merge(pd.read_csv(tmp_path / "new.csv", dtype=dict.fromkeys(KEYS, str)), on=KEYS)
    assert len(both) == len(stored) > 0
    assert both.score_y.to_numpy() == pytest.approx(both.score_x.to_numpy(), abs=1e-4)


def test_unknown_drugs_are_counted_and_ids_stay_text(cli, tmp_path):
    header = "patient_id,visit_id,time,drug\n"
    known = "".join(f"p{p},{p}-{v},{v},d{(p + v) % 4}\n" for p in range(10) for v in range(2))
    (tmp_path / "known.csv").write_text(header + known)
    (tmp_path / "new.csv").write_text(header + "=1+1,a,1,d1\n=1+1,a,1,novel\n")
    sweep(tmp_path / "known.csv", tmp_path / "results", models=["logistic"])
    assert "1 unknown drug" in cli("predict", "--suite", "prescriptions", "--data", "new.csv")
    scored = rows(tmp_path / "results/.store/patients/scores-1.csv")
    assert [(row["patient_id"], row["visit_id"], row["label"]) for row in scored] == [
        ("'=1+1", "next", f"d{drug}") for drug in range(4)
    ]
    assert "overwrite" in cli(
        "predict", "--suite", "prescriptions", "--data", "new.csv", "--to", "new.csv", status=2
    )


def test_explain_replaces_its_own_page_and_no_other(cli, out, tmp_path):
    command = "explain", "--suite", "demo", "--out", out, "--model", "arci", "--to"
    (tmp_path / "mine.html").write_text("<title>My page</title>")
    assert "overwrite" in cli(*command, "mine.html", status=2)
    assert (tmp_path / "mine.html").read_text() == "<title>My page</title>"
    assert "Wrote" in cli(*command, "one.html") and "Wrote" in cli(*command, "one.html")


@pytest.mark.parametrize("model", ["arci", "dslam"])
def test_explain_writes_a_private_page(cli, out, tmp_path, model):
    cli("explain", "--suite", "demo", "--out", out, "--model", model, "--to", "one.html")
    assert "not clinical advice" in (tmp_path / "one.html").read_text()
    assert (tmp_path / "one.html").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--model", "logistic"], "cannot explain"),
        (["--patient", "nobody"], "No example"),
        (["--split", 5], "no finished split 5"),
        (["--to", "{out}/demo/one.html"], "for sharing"),
    ],
)
def test_explain_refuses_plainly(cli, out, options, message):
    options = [str(option).format(out=out) for option in options]
    assert message in cli("explain", "--suite", "demo", "--out", out, *options, status=2)


def test_exported_examples_give_each_splits_roles_and_go_to_the_store_by_default(cli, out, tmp_path):
    shutil.copytree(out, tmp_path / "results")
    cli("export", "--suite", "demo", "--examples")
    cli("export", "--suite", "demo")
    examples = pd.read_csv("results/.store/patients/examples-1.csv", dtype=str).query("cohort == 'notes'")
    tested = pd.read_parquet("results/.store/patients/predictions-1.parquet").query("cohort == 'notes'")
    assert list(examples) == ["cohort", "split", "role", *KEYS[:2]]
    assert set(examples.query("role == 'test'").visit_id) == set(tested.visit_id)
    assert examples.groupby("patient_id").role.nunique().max() == 1
