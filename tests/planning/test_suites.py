"""Each built-in suite from its files to its scores, in this process and with reduced settings."""

import random

import pytest

from tests.harness import rows, sweep
from tests.report.readers import report
from visitbench.planning.suite import load_suite
from visitbench.results.runs import load_results

TINY = {"epochs": 1, "width": 24}


def scored(out, suite, metric):
    return [
        (row["cohort"], row["model"]) for row in rows(out / suite / "scores.csv") if row["metric"] == metric
    ]


def test_mimic_full_runs_every_experiment_and_says_that_the_data_is_not_real(
    simulated_mimic, small_encoder, tmp_path
):
    settings = TINY | {"encoder": small_encoder, "frozen": True}
    sweep(simulated_mimic, tmp_path, suite="mimic_full", models=[], trials=1, settings=settings)
    listed = [
        (name, model) for name, cohort in load_suite("mimic_full").cohorts.items() for model in cohort.models
    ]
    assert scored(tmp_path, "mimic_full", "prauc") + scored(tmp_path, "mimic_full", "macro_auc") == listed
    report(load_results(tmp_path))
    tables = [path.read_text() for path in (tmp_path / "mimic_full/tables").iterdir()]
    assert len(tables) > 15
    assert all("Simulated" in table and "full release" not in table for table in tables)


def test_prescriptions_runs_every_model_on_real_drugs(shared_data, tmp_path):
    data, reference = shared_data / "mimic4-demo", shared_data / "reference"
    sweep(data, tmp_path, reference=reference, models=[], settings=TINY)
    listed = load_suite("prescriptions").cohorts["prescriptions"].models
    assert [model for _, model in scored(tmp_path, "prescriptions", "ddi")] == [
        m for m in listed if m not in ("copy-last", "personal")
    ]


def test_aki_predicts_each_patients_latest_visit_from_an_own_table(tmp_path):
    rng = random.Random(0)
    lines = [
        f"{patient},{patient}-{visit},2020-0{visit + 1}-15,drug {drug}"
        for patient in range(30)
        for visit in range(2 + patient % 3)
        for drug in rng.sample(range(60), 5)
    ]
    (tmp_path / "own.csv").write_text("\n".join(["patient_id,visit_id,time,drug", *lines]))
    sweep(tmp_path / "own.csv", tmp_path, suite="aki", models=["arci", "copy-last"], trials=2, settings=TINY)
    assert scored(tmp_path, "aki", "prauc") == [
        ("new-drugs", "arci"),
        *(("repeated-drugs", m) for m in ("arci", "copy-last")),
    ]
    assert {row["n"] for row in rows(tmp_path / "aki/scores.csv") if row["metric"] == "prauc"} == {"4"}


def test_n2c2_runs_on_invented_records(small_encoder, tmp_path):
    rng, tags = random.Random(0), ["DIABETES", "CAD", "HYPERTENSION", "HYPERLIPIDEMIA"]
    (tmp_path / "data").mkdir()
    for name in (f"{patient}-0{record}.xml" for patient in range(100, 160) for record in (1, 2, 3)):
        true = rng.sample(tags, 2)
        marks = "".join(f'<{tag} time="during DCT" indicator="mention"/>' for tag in true)
        text = f"<TEXT><![CDATA[Seen today for {' and '.join(true).lower()}.]]></TEXT>"
        (tmp_path / "data" / name).write_text(f"<root>{text}<TAGS>{marks}</TAGS></root>")
    settings = {"epochs": 8, "width": 32, "lr": 0.003, "encoder": small_encoder}
    sweep(tmp_path / "data", tmp_path, suite="n2c2", models=["tfidf", "dslam"], trials=1, settings=settings)
    aucs = [float(row["value"]) for row in rows(tmp_path / "n2c2/scores.csv") if row["metric"] == "macro_auc"]
    assert aucs == pytest.approx([1, 1], abs=0.1)
