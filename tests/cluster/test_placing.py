"""The placer against a simulated clock and cards, without Ray."""

import heapq
from collections import Counter
from itertools import count

import pytest

from tests.harness import planner_for, rows
from visitbench.cluster.placing import Machine, Placer
from visitbench.planning.estimates import memory_needed
from visitbench.planning.suite import load_suite
from visitbench.results.session import recording
from visitbench.trials.trial import run_trial, trial_context

HEAVY, LIGHT, ON_CPU = "tests.stand_ins:Heavy", "tests.stand_ins:Slow", "popularity"
SECONDS = {"heavy": 100, "light": 10, "cpu": 30}


def simulated(planner, machine, outcome_on=lambda placed: "done"):
    """Runs each trial, and gives (start, end, placed, outcome) as if they had taken their kind's time."""
    said, log, running, now, tickets = [], [], [], 0, count()
    placer = Placer(planner, load_suite("mimic_full"), bool(machine.cards), said.append)
    placer.machines.append(machine)
    with recording(planner):
        while planner.has_work() or running:
            while placed := placer.place():
                outcome = outcome_on(placed)
                end = now + (SECONDS[placed.kind] if outcome == "done" else 1)
                heapq.heappush(running, (end, next(tickets), placed, outcome))
                log.append((now, end, placed, outcome))
            now, _, placed, outcome = heapq.heappop(running)
            if outcome == "done":
                run_trial(placed.job.spec, planner.store, trial_context(placed.job, planner.store))
            placer.finish(placed, outcome)
    return log, said


def server(cards=8, cpus=40, memory=10**12):
    return Machine("node", "server", cpus, memory, [str(card) for card in range(cards)])


def test_idle_cards_take_light_trials_and_spare_cores_take_those_that_need_no_card(simulated_mimic, tmp_path):
    log, _ = simulated(
        planner_for(simulated_mimic, tmp_path, models=[HEAVY, LIGHT, ON_CPU], splits=10), server()
    )
    starts = {kind: [start for start, _, placed, _ in log if placed.kind == kind] for kind in SECONDS}
    assert starts == {"heavy": [0] * 8 + [100] * 2, "light": [100] * 10, "cpu": [0] * 10}
    assert {placed.seats[0].card for _, _, placed, _ in log if placed.kind == "cpu"} == {None}
    on_card = Counter((start, placed.seats[0].card) for start, _, placed, _ in log if placed.kind != "cpu")
    assert all(on_card[start, p.seats[0].card] == 1 for start, _, p, _ in log if p.kind == "heavy")


@pytest.mark.parametrize("fault", ["failed", "out of memory", "died"])
@pytest.mark.parametrize("model", [HEAVY, LIGHT])
def test_a_bad_card_costs_no_trial_and_is_retired(simulated_mimic, tmp_path, model, fault):
    planner = planner_for(simulated_mimic, tmp_path, models=[model], splits=20)
    log, said = simulated(planner, server(3), lambda placed: fault if placed.seats[0].card == "1" else "done")
    assert (len(planner.trials), planner.given_up, {placed.job.parts for _, _, placed, _ in log}) == (
        20,
        set(),
        {1},
    )
    assert len(said) == 1 and said[0].startswith("GPU 1 of server gets no more trials")


def test_a_model_that_fails_on_every_card_retires_none(simulated_mimic, tmp_path):
    planner = planner_for(simulated_mimic, tmp_path, models=[HEAVY, LIGHT], splits=4)
    _, said = simulated(planner, server(3), lambda placed: "failed" if placed.kind == "heavy" else "done")
    assert (len(planner.given_up), len(planner.trials), said) == (4, 4, [])


def test_a_batch_too_large_for_any_card_is_cut_into_parts(simulated_mimic, tmp_path):
    planner = planner_for(simulated_mimic, tmp_path, models=[HEAVY], splits=3)
    _, said = simulated(
        planner, server(2), lambda placed: "out of memory" if placed.job.parts < 4 else "done"
    )
    assert (said, len({row["split"] for row in rows(tmp_path / "prescriptions/scores.csv")})) == ([], 3)


@pytest.mark.parametrize(("room", "at_once"), [(2.5, 2), (0.5, 1)])
def test_no_more_trials_start_than_memory_holds(simulated_mimic, tmp_path, room, at_once):
    planner = planner_for(simulated_mimic, tmp_path, splits=6)
    log, _ = simulated(planner, server(0, memory=room * memory_needed(planner.searches[0], planner.store)))
    assert max(Counter(start for start, *_ in log).values()) == at_once
