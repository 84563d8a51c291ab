"""Placement on logical GPUs. The trials compute on the CPU."""

from collections import Counter

import pytest

from tests.harness import bench, fits, sweep
from visitbench.results.runs import load_results
from visitbench.store.predictions import read_arrays, read_predictions


def most_at_once(found):
    """By card."""
    most = Counter()
    for moment in (fit["start"] for fit in found):
        most |= Counter(fit["gpus"] for fit in found if fit["start"] <= moment < fit["end"])
    return dict(most)


@pytest.mark.parametrize(("model", "gpus", "each"), [("HeavyGathering", 4, 1), ("Gathering", 2, 2)])
def test_every_gpu_is_used_and_none_is_oversubscribed(model, gpus, each, simulated_mimic, tmp_path):
    log = tmp_path / "log"
    log.mkdir()
    run = ["run", "--suite", "prescriptions", "--data", simulated_mimic, "--out", tmp_path, "--splits", 12]
    run += [
        "--models",
        f"tests.stand_ins:Quick,tests.stand_ins:{model}" if each == 1 else f"tests.stand_ins:{model}",
    ]
    run += ["--gpus", gpus, "--cpus", gpus * each + 1, "--set", "trials_per_gpu=2"]
    bench(*run, env={"BENCH_LOGICAL_RESOURCES": 1, "FIT_LOG": log, "GATHER": gpus * each})
    gathered = [fit for fit in fits(log) if fit["model"] == model]
    assert most_at_once(gathered) == {str(card): each for card in range(gpus)}
    assert max(most_at_once(fits(log)).values()) <= 2


def test_two_workers_agree_with_one(simulated_mimic, tmp_path):
    model, settings = "tests.cluster.wide:Wide", {"epochs": 3, "batch_size": 25, "lr": 0.01}
    sweep(simulated_mimic, tmp_path / "one", models=[model], settings=settings)
    run = [
        "run",
        "--suite",
        "prescriptions",
        "--data",
        simulated_mimic,
        "--out",
        tmp_path / "two",
        "--splits",
        1,
    ]
    run += ["--models", model, "--gpus", 2, "--set", "gpus_per_trial=2"]
    bench(*run, *(f"--set={k}={v}" for k, v in settings.items()), env={"BENCH_LOGICAL_RESOURCES": 1})
    (one,), (two,) = (load_results(tmp_path / name) for name in ("one", "two"))
    alone, together = (
        next(read_predictions(results.store, results.searches[0].chosen, "test")) for results in (one, two)
    )
    assert together == pytest.approx(alone, abs=1e-4)
    assert read_arrays(two.store, two.searches[0].chosen)["workers"] == 2
