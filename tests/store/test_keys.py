"""Edits to a copy of the project, and whether a trial's key follows them."""

import os
import shutil
import subprocess
import sys

import pytest

from tests.harness import ROOT, planner_for

PACKAGES = ("bench", "models", "baselines", "cohorts")
RETAIN = "baselines/visitbench_baselines/prescriptions/retain.py"
CODE = """
from visitbench.trials.trial import trial_code
print(trial_code("visitbench_baselines.prescriptions.retain:Retain"))
"""


def code_after(folder, edits):
    for package in PACKAGES:
        shutil.copytree(ROOT / package, folder / package, ignore=shutil.ignore_patterns("__pycache__"))
    for name, old, new in edits:
        text = (folder / name).read_text()
        assert old in text
        (folder / name).write_text(text.replace(old, new))
    path = os.pathsep.join(str(folder / package) for package in PACKAGES)
    return subprocess.check_output([sys.executable, "-P", "-c", CODE], env=os.environ | {"PYTHONPATH": path})


@pytest.fixture(scope="module")
def unedited(tmp_path_factory):
    return code_after(tmp_path_factory.mktemp("unedited"), [])


def test_a_space_a_title_a_message_a_task_and_a_metric_change_no_key(unedited, tmp_path):
    edits = [
        (RETAIN, "(32, 64, 128, 256)", "(32, 64, 128, 256, 512)"),
        ("bench/visitbench/planning/catalog.py", '"RETAIN"', '"Retain"'),
        ("bench/visitbench/training/loop.py", "The loss became", "The loss turned"),
        ("bench/visitbench/evaluation/splitters.py", "Too few patients", "Not enough patients"),
        ("bench/visitbench/core/task.py", '"readmission"', '"readmission", "another"'),
        ("cohorts/visitbench_cohorts/tasks/readmission.py", "Field(30", "Field(90"),
        ("bench/visitbench/evaluation/calibration.py", "BINS = 10", "BINS = 15"),
        ("bench/visitbench/evaluation/ranking.py", "np.log2", "np.log10"),
        ("bench/visitbench/evaluation/thresholds.py", "HALF = 0.5", "HALF = 0.4"),
    ]
    assert code_after(tmp_path, edits) == unedited


@pytest.mark.parametrize(
    "edit",
    [
        ("bench/visitbench/layers/retain.py", "return tanh(", "return 2 * tanh("),
        ("bench/visitbench/training/loop.py", "network.epoch + 1, rank", "network.epoch + 2, rank"),
        ("bench/visitbench/evaluation/choosing.py", "values] = 0", "values] = 1"),
    ],
)
def test_a_layer_the_loop_and_the_rule_for_choosing_do(unedited, edit, tmp_path):
    assert code_after(tmp_path, [edit]) != unedited


def test_inputs_that_a_model_does_not_read_change_no_key(simulated_mimic, tmp_path):
    def keys(**changes):
        return [search.first.key for search in planner_for(simulated_mimic, tmp_path, **changes).searches]

    plain = keys(models=["popularity", "arci", "logistic"])
    models = ["popularity", "arci", "logistic[inputs=drugs]", "logistic"]
    *narrow, wide = keys(models=models, settings={"cohort.inputs": "drugs+diagnoses+age"})
    assert narrow == plain and wide not in plain


def test_an_attribute_that_is_only_for_grouping_changes_no_key(tmp_path):
    rows = "".join(f"p{p},{v},{v},d{(p + v) % 4}\n" for p in range(9) for v in range(2))
    (tmp_path / "data").mkdir()
    (tmp_path / "data/prescriptions.csv").write_text(f"patient_id,visit_id,time,drug\n{rows}")
    before = planner_for(tmp_path / "data", tmp_path).searches[0].first
    (tmp_path / "data/patients.csv").write_text(
        "patient_id,ward\n" + "".join(f"p{p},w{p % 2}\n" for p in range(9))
    )
    after = planner_for(tmp_path / "data", tmp_path).searches[0].first
    assert (before.key, before.cohort != after.cohort) == (after.key, True)
