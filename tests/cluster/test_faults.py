"""The real command on a real Ray. Each fault must lose nothing that had finished."""

import json
import os
import random
import signal
import time
from contextlib import suppress

import psutil
import pytest

from tests.harness import QUICK, alive, bench, finish, fits, rows, start, stored_trials, sweep, wait_until
from visitbench.cluster.launch import RESUME

TWO_CPUS = {"BENCH_LOGICAL_RESOURCES": 1}


def command(data, out, models, *more):
    return ["run", "--suite", "prescriptions", "--data", data, "--out", out, "--models", models, *more]


def outcome(out):
    chosen = [(row["key"], row["valid_score"]) for row in rows(out / "prescriptions/trials.csv")]
    return chosen, (out / "prescriptions/scores.csv").read_text()


@pytest.mark.parametrize(
    ("search", "cpus", "model", "settings"),
    [("greedy", (2, 1), QUICK, {"pause": 0.2}), ("optuna", (1, 2), "retain", {"epochs": 2, "width": 16})],
)
def test_a_killed_run_resumes_to_the_scores_of_an_uninterrupted_one(
    search, cpus, model, settings, simulated_mimic, tmp_path
):
    out = tmp_path / "killed"
    changes = {"models": [model], "search": search, "trials": 6, "splits": 3, "settings": settings}
    sweep(simulated_mimic, tmp_path / "whole", **changes)
    run = command(simulated_mimic, out, model, "--search", search, "--trials", 6, "--splits", 3)
    run += [f"--set={key}={value}" for key, value in settings.items()]

    process, rng = start(*run, "--cpus", cpus[0], env=TWO_CPUS), random.Random(search)
    enough = rng.randint(2, 6)
    wait_until(lambda: len(stored_trials(out)) >= enough)
    time.sleep(rng.random() / 10)
    family = psutil.Process(process.pid).children(recursive=True)
    process.kill()
    workers = [child for child in alive(family) if child.name().startswith("ray::Worker")]
    wait_until(lambda: not alive(workers), seconds=5)
    before = stored_trials(out)
    assert len(before) < 18

    bench(*run, "--cpus", cpus[1], env=TWO_CPUS)
    assert outcome(out) == outcome(tmp_path / "whole")
    assert before.items() <= stored_trials(out).items()
    # Ray's idle helpers take a minute to notice.
    for helper in alive(family):
        with suppress(psutil.NoSuchProcess):
            helper.kill()
    process.communicate()


def test_a_run_survives_a_killed_worker_refuses_a_twin_and_stops_on_ctrl_c(simulated_mimic, tmp_path):
    out, log = tmp_path / "out", tmp_path / "log"
    log.mkdir()
    run = command(
        simulated_mimic, out, QUICK, "--splits", 400, "--set", "pause=0.3", "--cpus", 1, "--gpus", 0
    )
    process = start(*run, env={"FIT_LOG": log}, start_new_session=True)
    wait_until(lambda: stored_trials(out))
    assert "Another `bench run`" in bench(*run, status=2)
    (status,) = json.loads(bench("status", "--out", out, "--json"))["suites"]
    assert (status["state"], status["done"] + status["left"]) == ("running", 400)

    assert [list(trial) for trial in status["running"]] == [["cohort", "model", "split", "seconds"]]

    (first,) = {fit["pid"] for fit in fits(log)}
    os.kill(first, signal.SIGKILL)
    wait_until(lambda: sum(fit["pid"] != first for fit in fits(log)) > 1)
    family = psutil.Process(process.pid).children(recursive=True)
    os.killpg(process.pid, signal.SIGINT)
    said = finish(process, 130)
    assert "run the same command again" in said
    assert "Traceback" not in said
    wait_until(lambda: not alive(family), seconds=10)
    splits = sorted({int(row["split"]) for row in rows(out / "prescriptions/scores.csv")})
    assert splits == list(range(len(splits)))
    assert len(splits) > 1
    assert {fit["home"] for fit in fits(log)} == {os.environ["HOME"]}


def test_faulty_models_fail_their_own_trials_and_the_rest_finish(simulated_mimic, tmp_path):
    causes = {
        "Raises": "ZeroDivisionError at stand_ins.py, line",
        "NotANumber": "NaN",
        "WrongShape": "shape",
        "Crashes": "with status 1",
        "Segfaults": "segmentation fault",
        "IsKilled": "want of memory",
        "Hangs": "trial_minutes",
    }
    models = ",".join([*(f"tests.stand_ins:{name}" for name in causes), QUICK])
    run = command(
        simulated_mimic, tmp_path, models, "--splits", 1, "--gpus", 0, "--set", "trial_minutes=0.15"
    )
    said = bench(*run, status=1)
    assert "7 trials failed" in said
    assert "own fault" not in said
    assert "raylet" not in said
    assert {row["model"] for row in rows(tmp_path / "prescriptions/scores.csv")} == {QUICK}
    failures = json.loads(bench("status", "--out", tmp_path, "--json"))["suites"][0]["failures"]
    assert all(cause in found["cause"] for cause, found in zip(causes.values(), failures, strict=True))
    assert 'stand_ins.py", line' in (tmp_path / failures[0]["traceback"]).read_text()
    assert not any("own fault" in path.read_text() for path in (tmp_path / "prescriptions").iterdir())


def test_a_full_disk_stops_the_run_and_keeps_what_had_finished(simulated_mimic, tmp_path):
    models = [QUICK, "tests.stand_ins:FillsTheDisk"]
    run = command(simulated_mimic, tmp_path, ",".join(models), "--splits", 2, "--cpus", 1, "--gpus", 0)
    said = bench(*run, env={"DISK_FULL": 1}, status=1)
    assert "The disk is full" in said
    assert "Traceback" not in said
    finished = stored_trials(tmp_path)
    assert len(finished) == 1
    assert not list(tmp_path.rglob(".draft-*"))
    resumed = sweep(simulated_mimic, tmp_path, models=models, splits=2)
    assert [job.spec.model for job in resumed] == [models[1], *models]
    assert finished.items() <= stored_trials(tmp_path).items()


@pytest.mark.parametrize("victim", ["raylet", "gcs_server"])
def test_when_ray_itself_dies_the_run_soon_ends_and_says_how_to_resume(victim, simulated_mimic, tmp_path):
    process = start(
        *command(simulated_mimic, tmp_path, QUICK, "--splits", 400, "--set", "pause=0.3", "--gpus", 0)
    )
    wait_until(lambda: stored_trials(tmp_path))
    family = psutil.Process(process.pid).children(recursive=True)
    next(child for child in family if child.name() == victim).kill()
    process.wait(60)
    wait_until(lambda: not alive(family), seconds=20)
    last = finish(process, 1).splitlines()[-1]
    assert last == "Ray's head or this machine's node has died. " + RESUME


def test_a_users_model_shares_a_worker_with_no_other_and_starts_no_process(simulated_mimic, tmp_path):
    (tmp_path / "log").mkdir()
    (tmp_path / "tëmp").mkdir()
    models = f"{QUICK},tests.stand_ins:Parallel"
    env = {"FIT_LOG": tmp_path / "log", "TMPDIR": tmp_path / "tëmp"}
    bench(*command(simulated_mimic, tmp_path, models, "--splits", 3, "--cpus", 1, "--gpus", 0), env=env)
    used = {(fit["model"], fit["pid"]) for fit in fits(tmp_path / "log")}
    assert len(used) == len({pid for _, pid in used}) == 2
