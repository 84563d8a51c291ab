"""The guide's own code, run as a user would: from a folder that has its own models/, bench/ and results/."""

import re
import shlex
import subprocess
import sys

import pytest

from tests.harness import ROOT, bench, rows, start, stored_trials
from visitbench import api

GUIDE = (ROOT / "docs/adding-a-model.md").read_text()
NETWORK, FOREST = re.findall(r"```python\n(.*?)```", GUIDE, re.S)
(NOTEBOOK,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/notebooks.md").read_text(), re.S)


@pytest.fixture
def folder(tmp_path):
    for name in ("models", "bench", "results"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "__init__.py").touch()
    (tmp_path / "my_model.py").write_text(NETWORK)
    (tmp_path / "my_forest.py").write_text(FOREST)
    return tmp_path


def python(code, folder):
    return subprocess.run(
        [sys.executable, "-c", code], cwd=folder, check=True, capture_output=True, text=True
    ).stdout


def test_the_network_passes_the_check_runs_and_alone_reruns_when_edited(folder):
    check, run = (
        shlex.split(line)[1:] for line in re.search(r"```sh\n(.*?)```", GUIDE, re.S)[1].splitlines()
    )
    assert bench(*check, cwd=folder).count("\nok ") == 6
    run += ["--set", "epochs=2", "--local"]
    bench(*run, cwd=folder)
    assert {row["model"] for row in rows(folder / "results/demo/scores.csv")} == {
        "my_model:MyModel",
        "logistic",
    }
    assert len(stored_trials(folder / "results")) == 6

    (folder / "my_model.py").write_text(NETWORK.replace("A GRU", "One GRU") + "# A comment.\n")
    assert "6 trials done, 0 to do" in bench(*run, "--dry-run", cwd=folder)
    (folder / "my_model.py").write_text(NETWORK.replace("bias=False", "bias=True"))
    assert "3 trials done, 3 to do" in bench(*run, "--dry-run", cwd=folder)


def test_a_local_run_stops_at_a_breakpoint_without_ray(folder):
    (folder / "my_forest.py").write_text(
        FOREST.replace("        self.forest.fit", "        breakpoint()\n        self.forest.fit")
    )
    run = [
        "run",
        "--suite",
        "demo",
        "--models",
        "my_forest:Forest",
        "--splits",
        1,
        "--set",
        "trees=3",
        "--local",
    ]
    process = start(*run, cwd=folder, stdin=subprocess.PIPE)
    said, _ = process.communicate("p self.config.trees, 'ray' in __import__('sys').modules\ncontinue\n", 200)
    assert (process.returncode, "(3, False)" in said) == (0, True)
    assert len(stored_trials(folder / "results")) == 1


def test_a_notebook_may_give_settings_as_dictionaries(tmp_path):
    lines = (f"p{p},{v},{v},d{(p + v) % 4}" for p in range(9) for v in range(2))
    (tmp_path / "own.csv").write_text("\n".join(["MRN,visit_id,time,drug", *lines]))
    settings = {"cohort.columns": {"patient_id": "MRN"}}
    found = api.run(
        "prescriptions",
        data=tmp_path / "own.csv",
        out=tmp_path,
        models="popularity",
        settings=settings,
        local=True,
    )
    assert found.split.nunique() == 7


def test_a_notebook_gets_scores_as_a_data_frame(folder):
    ending = """
print(list(scores.columns), scores.split.nunique())
try:
    api.run("demo", settings={"epoch": 1})
except api.InputError as error:
    print(error)
"""
    *_, columns, error = python(NOTEBOOK + ending, folder).splitlines()
    assert columns == "['cohort', 'model', 'split', 'metric', 'value', 'n'] 2"
    assert error == "Unknown key 'epoch'. Did you mean 'epochs'?"
    assert {row["config"] for row in rows(folder / "results/demo/trials.csv")} == {'{"trees": 20}', "{}"}


def test_a_model_that_imports_torch_late_is_still_seeded(folder):
    late = FOREST.replace(
        "random_state=context.seed", "random_state=int(__import__('torch').randint(999, ()))"
    )
    (folder / "late.py").write_text(late)
    code = "import sys; from visitbench.core.model import load_model_class as load; load('late:Forest')"
    assert python(f"{code}; print('torch' in sys.modules)", folder).strip() == "True"
