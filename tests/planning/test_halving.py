import random

import pytest

from tests.harness import QUICK, planner_for, rows, run_here, sweep
from visitbench.planning.strategies import drawn, halving
from visitbench.results.runs import load_results
from visitbench.results.status import find_statuses

RUN = {"models": ["retain"], "search": "halving", "trials": 9, "settings": {"width": 8, "epochs": 5}}


@pytest.fixture(autouse=True)
def early_rungs(monkeypatch):
    monkeypatch.setattr(
        "visitbench.planning.search.Search._rungs", lambda search: [1, 3][: len(search._model_class.rungs)]
    )


def outcome(out):
    trials = [
        (row["key"], row["epochs"], row["valid_score"]) for row in rows(out / "prescriptions/trials.csv")
    ]
    return trials, (out / "prescriptions/scores.csv").read_text()


def test_a_third_goes_on_from_each_rung_and_so_do_the_defaults():
    choices = drawn({"a": 0}, {"a": list(range(100))}, 0, 20, lambda choice: choice["a"] % 2 == 0)
    steps = halving(choices, [2, 6])
    rounds = [next(steps)]
    for _ in range(2):
        rounds.append(steps.send([choice["a"] for choice in rounds[-1].choices]))
    assert [(len(found.choices), found.epochs) for found in rounds] == [(20, 2), (7, 6), (3, None)]
    assert sorted(choice["a"] for choice in rounds[-1].choices) == [0, *sorted(c["a"] for c in choices)[-2:]]
    assert all(choice["a"] % 2 == 0 for choice in choices)


def test_weak_trials_stop_and_the_winner_is_what_an_unpaused_fit_gives(simulated_mimic, tmp_path):
    jobs = sweep(simulated_mimic, tmp_path / "halved", **RUN)
    trials = rows(tmp_path / "halved/prescriptions/trials.csv")
    assert [job.pause_after for job in jobs[:10]] == [1] * 9 + [3]
    assert (len(trials), trials[0]["epochs"], {row["epochs"] for row in trials}) == (9, "5", {"1", "3", "5"})
    assert find_statuses(tmp_path / "halved", None)[0]["state"] == "finished"
    assert not list(tmp_path.glob("halved/.store/checkpoints/*"))
    assert sweep(simulated_mimic, tmp_path / "halved", **RUN) == []

    (results,) = load_results(tmp_path / "halved")
    winner = results.searches[0].chosen
    assert winner.seconds > results.store.paused(winner.key).seconds
    sweep(simulated_mimic, tmp_path / "whole", models=["retain"], settings=winner.spec.config)
    assert outcome(tmp_path / "whole")[1] == outcome(tmp_path / "halved")[1]


def test_restarts_lost_checkpoints_and_the_order_of_trials_change_nothing(simulated_mimic, tmp_path):
    sweep(simulated_mimic, tmp_path / "calm", **RUN)
    rng = random.Random(0)
    while (planner := planner_for(simulated_mimic, tmp_path / "rough", **RUN)).has_work():
        jobs = list(iter(planner.take, None))
        for job in rng.sample(jobs, min(3, len(jobs))):
            run_here(planner, job)
        planner.store.checkpoint(job.spec.key).unlink(missing_ok=True)
    sweep(simulated_mimic, tmp_path / "rough", **RUN)
    assert outcome(tmp_path / "rough") == outcome(tmp_path / "calm")


def test_a_model_without_epochs_gets_as_many_configurations(simulated_mimic, tmp_path):
    jobs = sweep(simulated_mimic, tmp_path, models=[QUICK], search="halving", trials=9)
    assert [job.pause_after for job in jobs] == [None] * 9
