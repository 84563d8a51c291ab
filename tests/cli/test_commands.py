import json
import re
import shutil
import subprocess
import sys

import pytest

from tests.harness import QUICK, bench, rows, sweep
from visitbench.cli.main import app
from visitbench.planning.catalog import MODELS

HEADER = "patient_id,visit_id,time,drug\n"


def table(patients, visits=2):
    return HEADER + "".join(
        f"p{p},v{p}-{v},{v},d{(p + v) % 7}\n" for p in range(patients) for v in range(visits)
    )


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (None, [], "no data at"),
        (table(9).replace("time", "when"), [], "time"),
        (table(9, visits=1), [], "(?i)empty|no patient"),
        (table(4), [], "Too few patients"),
        (table(9), ["--set", "epoch=3"], "Did you mean 'epochs'"),
        (table(9), ["--set", "cohort.repeat=true"], "Did you mean 'repeats'"),
        (table(9), ["--set", "repeats=true"], "Did you mean 'cohort.repeats'"),
        (table(9), ["--set", "arcy.heads=2"], "Did you mean 'arci'"),
        (table(9), ["--set", "arci.head=2"], "Did you mean 'heads'"),
        (table(9), ["--set", "epochs=many"], "epochs.*integer"),
        (table(9), ["--set", "lr=nan"], "lr"),
        (table(9), ["--set", "epochs"], "KEY=VALUE"),
        (table(9), ["--models", "retian"], "Did you mean 'retain'"),
        (table(9), ["--models", "nowhere:Model"], "No module named 'nowhere'"),
        (table(9), ["--models", "json:JSONDecoder"], "not a subclass"),
        (table(9), ["--models", "safedrug"], "safedrug needs"),
        (table(9), ["--models", "dslam"], "a model for notes"),
        (table(9), ["--suite", "prescription"], "Did you mean 'prescriptions'"),
        (table(9), ["--name", "../up"], "plain --name"),
        (table(9), ["--gpus", "999"], "more GPUs than this machine has"),
        (table(9), ["--out", "own.csv"], "Cannot write results"),
        (table(9), ["--address", "somewhere"], "HOST:PORT"),
    ],
    ids=lambda value: value[-30:] if isinstance(value, str) else None,
)
def test_bad_input_gets_one_plain_message_and_status_2(cli, tmp_path, content, options, message):
    if content is not None:
        (tmp_path / "own.csv").write_text(content)
    said = cli("run", "--suite", "prescriptions", "--data", "own.csv", *options, status=2)
    assert re.fullmatch("Error: .*\n", said)
    assert re.search(message, said)
    assert not (tmp_path / "results/prescriptions").exists()


def test_an_unknown_option_is_refused_with_the_nearest(cli):
    assert "--splits" in cli("run", "--suite", "demo", "--split", "2", status=2)


@pytest.mark.parametrize("command", ["report", "status"])
def test_without_results_a_command_says_what_to_run(cli, command):
    assert "Run `bench run` first" in cli(command, status=2)


def test_a_dry_run_says_what_is_left_out_and_changes_no_results(cli, tmp_path):
    (tmp_path / "own.csv").write_text(table(9))
    said = cli("run", "--suite", "prescriptions", "--data", "own.csv", "--dry-run")
    assert re.findall(r"Left out: (\S+) needs", said) == [
        "copy-last",
        "personal",
        "micron",
        "safedrug",
        "molerec",
        "gamenet",
    ]
    assert "0 trials done, 77 to do" in said
    assert "Disk: about" in said
    assert [path.name for path in (tmp_path / "results").iterdir()] == [".store"]


def test_mimic_full_without_notes_runs_the_rest_and_says_so(cli, simulated_mimic, tmp_path):
    shutil.copytree(simulated_mimic, tmp_path / "data", ignore=shutil.ignore_patterns("NOTEEVENTS*"))
    said = cli("run", "--suite", "mimic_full", "--dry-run", "--set", "encoder=./absent")
    assert "notes: skipped" in said
    assert "arci[heads=8]" in said


def test_cohort_prints_the_documented_json(cli, tmp_path):
    (tmp_path / "own.csv").write_text(table(9, visits=3))
    (cohort,) = json.loads(cli("cohort", "--suite", "prescriptions", "--data", "own.csv", "--json"))[
        "cohorts"
    ]
    assert [cohort[key] for key in ("name", "patients", "examples", "labels", "positives")] == [
        "prescriptions",
        9,
        18,
        7,
        18,
    ]
    assert cohort["steps"][0]["count"] == 27
    assert cohort["steps"][0]["name"] in cli("cohort", "--suite", "prescriptions", "--data", "own.csv")


def test_a_finished_sweep_reruns_without_starting_ray(simulated_mimic, tmp_path):
    sweep(simulated_mimic, tmp_path)
    run = ["run", "--suite", "prescriptions", "--data", simulated_mimic, "--out", tmp_path, "--splits", 1]
    said = bench(*run, "--models", QUICK, env={"PYTHONPROFILEIMPORTTIME": 1, "PYTHONHASHSEED": 7})
    assert "1 trial done, 0 to do" in said
    assert not re.search(r"\| +ray$", said, re.M)


def test_the_listed_suite_file_and_metrics_are_the_real_ones(cli, simulated_mimic, tmp_path):
    (tmp_path / "mine.toml").write_text(cli("list", "--suite", "demo"))
    sweep(simulated_mimic, tmp_path, suite=tmp_path / "mine.toml", models=["popularity", "prevalence"])
    listed = set(re.findall(r"[\w@:]+", cli("list")))
    metrics = {re.sub(r"(?<=@)\d+", "K", row["metric"]) for row in rows(tmp_path / "mine/scores.csv")}
    assert {re.sub(":.*", ":LABEL", metric) for metric in metrics} <= listed


@pytest.mark.parametrize(
    "command", [[], ["reference", "fetch"], ["data", "meps"], *([c.name] for c in app.registered_commands)]
)
def test_every_help_has_an_example(cli, command):
    assert f"Example: {' '.join(['bench', *command])}" in cli(*command, "--help")


def test_the_light_commands_import_nothing_heavy():
    code = "import sys, visitbench.cli.main, visitbench.results.status; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], check=True, capture_output=True, text=True
    ).stdout.split()
    assert not {"numpy", "torch", "ray", "pandas", "pyarrow"} & set(loaded)


def test_check_all_trains_saves_and_loads_every_built_in_model(cli):
    said = cli("check", "all", "--set", "frozen=true")
    assert said.count("ok    ") == len(MODELS) - 1
