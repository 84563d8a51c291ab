import json
import os
import random
import shutil
from threading import Timer

import numpy as np
import pytest

from tests.harness import QUICK, planner_for, rows, run_here, stored_trials, sweep
from tests.report.readers import by_model, study_of
from tests.stand_ins import Spy
from visitbench.core.errors import InputError, TrialError
from visitbench.core.files import write_text
from visitbench.evaluation.thresholds import best_for_sets
from visitbench.planning.estimates import bytes_needed, seconds_left, tally
from visitbench.planning.plan import make_plan
from visitbench.planning.planner import ATTEMPTS
from visitbench.planning.request import Request
from visitbench.report.tables.settings import hyperparameters
from visitbench.results.entries import entries_of
from visitbench.results.runs import load_results
from visitbench.results.session import recording
from visitbench.results.status import find_statuses
from visitbench.store.opening import create_store
from visitbench.store.predictions import prediction_bytes
from visitbench.store.records import Failure
from visitbench.trials.attempt import Job
from visitbench.trials.trial import run_trial, trial_context


@pytest.fixture
def run(simulated_mimic, tmp_path):
    return lambda out=tmp_path / "out", **changes: sweep(simulated_mimic, out, **changes)


def scores(out):
    return (out / "prescriptions" / "scores.csv").read_text()


@pytest.mark.parametrize("search", ["greedy", "optuna"])
def test_a_moved_folder_with_a_larger_budget_runs_only_what_is_new(run, tmp_path, search):
    assert len(run(search=search, trials=4)) == 4
    moved = (tmp_path / "out").rename(tmp_path / "moved")
    assert len(run(moved, search=search, trials=4)) == 0
    assert len(run(moved, search=search, trials=6)) == 2
    assert len(run(moved, search=search, trials=6, splits=2)) == 6
    assert len(run(moved, search=search, trials=6, splits=2, models=[QUICK, "popularity"])) == 2


@pytest.mark.parametrize("search", ["greedy", "optuna"])
def test_the_order_in_which_trials_end_and_restarts_change_nothing(run, simulated_mimic, tmp_path, search):
    changes, rng = {"search": search, "trials": 7, "splits": 2}, random.Random(0)
    run(**changes)
    while (planner := planner_for(simulated_mimic, tmp_path / "other", **changes)).has_work():
        jobs = list(iter(planner.take, None))
        for job in rng.sample(jobs, min(3, len(jobs))):
            run_here(planner, job)
    run(tmp_path / "other", **changes)
    assert scores(tmp_path / "out") == scores(tmp_path / "other")
    assert stored_trials(tmp_path / "out").keys() == stored_trials(tmp_path / "other").keys()


def test_a_configuration_met_twice_is_trained_once(run, tmp_path):
    assert len(run(models=[QUICK, f"{QUICK}[noise=0.3]"])) == 1
    assert len({row["model"] for row in rows(tmp_path / "out/prescriptions/scores.csv")}) == 2


def test_the_best_on_validation_is_chosen_and_alone_keeps_weights(run, tmp_path):
    run(search="greedy")
    (results,) = load_results(tmp_path / "out")
    (cell,) = results.searches
    best = max(trial.valid_score for trial in cell.trials)
    assert len(cell.trials) == 8
    assert cell.chosen is next(trial for trial in cell.trials if trial.valid_score == best)
    assert [t for t in cell.trials if results.store.has_weights(t)] == [cell.chosen]


def test_weights_that_another_run_chose_are_kept(run, tmp_path):
    (job,) = run(name="untuned")
    run(search="greedy")
    (results,) = load_results(tmp_path / "out", "prescriptions")
    assert results.searches[0].chosen.spec.key != job.spec.key
    assert results.store.has_weights(results.store.trial(job.spec.key))


def test_a_key_that_is_set_is_not_searched(run):
    assert {job.spec.config["noise"] for job in run(search="optuna", settings={"noise": 0.2})} == {0.2}


def test_the_longest_trials_start_first(run):
    assert [job.spec.model[-4:] for job in run(models=[QUICK, "tests.stand_ins:Slow"])] == ["Slow", "uick"]


def test_nothing_is_fitted_or_chosen_on_test_patients(run, tmp_path):
    Spy.shown.clear()
    run(models=["tests.stand_ins:Spy"])
    (results,) = load_results(tmp_path / "out")
    entry = entries_of(results, results.run.cohorts[0])["tests.stand_ins:Spy"][0]
    (_, train, valid), *predicted = Spy.shown
    assert not set(entry.examples("test").patients) & {*train.patients, *valid.patients}
    assert [examples.targets for _, examples in predicted] == [None, None]
    assert entry.threshold == best_for_sets(valid.truth(), entry.scores("valid"))


@pytest.mark.parametrize("protocol", ["clean", "published"])
def test_every_model_is_barred_from_drugs_already_had_before_it_is_chosen_and_scored(run, tmp_path, protocol):
    run(models=[QUICK, "retain"], settings={"epochs": 2, "width": 8}, protocol=protocol)
    (results,) = load_results(tmp_path / "out")
    for search, (model, entries) in zip(
        results.searches, entries_of(results, results.run.cohorts[0]).items(), strict=True
    ):
        for side in ("valid", "test"):
            seen = entries[0].examples(side).seen
            assert (entries[0].scores(side)[seen.owners, seen.values] == 0).all() == (protocol == "clean")
        if model == "retain":
            assert max(score for _, score in search.chosen.curve) == pytest.approx(search.chosen.valid_score)


def test_the_table_of_hyperparameters_lists_what_was_tried_and_what_the_budget_missed(run, tmp_path):
    run(search="greedy", trials=5)
    (row,) = by_model(hyperparameters(study_of(load_results(tmp_path / "out")[0]))).values()
    assert row["Tried"] == "noise: 0.01, 0.1, 0.3, 1; power: 0.5, 1; the budget ended before flavour"
    assert "flavour" not in row["Hyperparameters"]


def flip(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)


@pytest.mark.parametrize("name", ["record.json", "predictions.npz", "validation.npz"])
@pytest.mark.parametrize("damage", [flip, os.remove, lambda path: os.truncate(path, 50)])
def test_a_damaged_trial_alone_is_trained_again(run, tmp_path, name, damage):
    key = run(splits=2)[0].spec.key
    before = scores(tmp_path / "out")
    damage(next(tmp_path.glob(f"out/.store/trials/*/{key}/{name}")))
    assert [job.spec.key for job in run(splits=2)] == [key]
    assert scores(tmp_path / "out") == before


def test_damaged_bookkeeping_costs_no_training(run, tmp_path):
    run()
    before, store = scores(tmp_path / "out"), tmp_path / "out/.store"
    for path in [*store.glob("runs/*/record.json"), *store.glob("cache/derived/*")]:
        flip(path)
    shutil.rmtree(store / "cohorts")
    flip(next(store.glob("splits/*")))
    assert run() == []
    assert scores(tmp_path / "out") == before


def test_a_failing_choice_does_not_end_its_search(run, tmp_path):
    assert len(run(models=["tests.stand_ins:FailsAtHighNoise"], search="greedy")) == 7 + ATTEMPTS
    (status,) = find_statuses(tmp_path / "out", None)
    assert (status["state"], status["done"], status["failed"], status["left"]) == ("failed", 7, 1, 0)
    assert status["models"][0]["splits_done"] == 1


def test_a_search_under_way_has_no_score_yet(simulated_mimic, tmp_path):
    planner = planner_for(simulated_mimic, tmp_path, search="greedy")
    with recording(planner):
        run_here(planner, planner.take())
    assert rows(tmp_path / "prescriptions/scores.csv") == []
    assert len(rows(tmp_path / "prescriptions/trials.csv")) == 1
    assert (tally(planner).done, tally(planner).left) == (1, 7)
    assert bytes_needed(planner, 1)[0] > 0


def test_out_of_gpu_memory_retries_with_less_at_a_time(run, monkeypatch):
    import torch

    fit = Spy.fit

    def hungry(self, train, valid, context):
        if context.parts < 8:
            raise torch.OutOfMemoryError("CUDA out of memory")
        fit(self, train, valid, context)

    monkeypatch.setattr(Spy, "fit", hungry)
    jobs = run(models=["tests.stand_ins:Spy"])
    assert [job.parts for job in jobs] == [1, 2, 4, 8]
    assert run(models=["tests.stand_ins:Spy"]) == []


def test_keys_follow_what_decides_a_result_and_nothing_else(run, simulated_mimic, tmp_path):
    (job,) = run()
    assert sweep(shutil.copytree(simulated_mimic, tmp_path / "copy"), tmp_path / "out", name="other") == []
    changes = [{"seed": 1}, {"protocol": "published"}, {"settings": {"cohort.max_history": 1}}]
    assert len({job.spec.key, *(run(**change)[0].spec.key for change in changes)}) == 4
    assert (tmp_path / "out/prescriptions-published/scores.csv").exists()


def test_other_data_needs_another_name(run, tmp_path):
    from visitbench_cohorts.simulator import simulate

    run()
    before = scores(tmp_path / "out")
    simulate(tmp_path / "other", 60, 1)
    with pytest.raises(InputError, match=r"other data.*--name"):
        sweep(tmp_path / "other", tmp_path / "out")
    assert scores(tmp_path / "out") == before


def test_a_users_own_folder_is_not_overwritten(run, tmp_path):
    (tmp_path / "out/prescriptions").mkdir(parents=True)
    (tmp_path / "out/prescriptions/scores.csv").write_text("mine")
    with pytest.raises(InputError, match="--name"):
        run()
    assert scores(tmp_path / "out") == "mine"


def test_the_store_is_private_and_the_files_have_their_documented_columns(run, tmp_path):
    run(splits=2)
    store, folder = tmp_path / "out/.store", tmp_path / "out/prescriptions"
    assert (store.stat().st_mode & 0o777, (store / ".gitignore").read_text()) == (0o700, "*\n")
    assert {path.name: path.read_text().splitlines()[0] for path in folder.glob("*.csv")} == {
        "scores.csv": "cohort,model,split,metric,value,n",
        "summary.csv": "cohort,model,metric,mean,ci_low,ci_high,splits",
        "trials.csv": "key,cohort,model,split,config,valid_score,epochs,seconds,finished_at",
    }
    assert "unmapped" not in json.loads((folder / "manifest.json").read_text())["cohorts"][0]["summary"]


def test_a_later_store_format_is_refused(run, tmp_path):
    run()
    (tmp_path / "out/.store/FORMAT").write_text("99\n")
    with pytest.raises(InputError, match="format 99"):
        run()


def test_simulated_patients_do_not_replace_real_results(tmp_path):
    lines = (f"p{p},{v},{v},d{(p + v) % 4}" for p in range(9) for v in range(2))
    (tmp_path / "own.csv").write_text("\n".join(["patient_id,visit_id,time,drug", *lines]))
    sweep(tmp_path / "own.csv", tmp_path, suite="demo")
    with pytest.raises(InputError, match="other data"):
        make_plan(Request("demo", models=[QUICK], settings={"simulate": 30}), create_store(tmp_path))


def test_a_shared_side_file_does_not_make_two_tables_the_same_data(tmp_path):
    for site in "ab":
        (tmp_path / site).mkdir()
        (tmp_path / site / "labels.csv").write_text("label,description\nx,ex\n")
        lines = (f"{site}{p},{v},{v},words {p},x" for p in range(9) for v in range(2))
        (tmp_path / site / f"{site}.csv").write_text(
            "\n".join(["patient_id,visit_id,time,text,labels", *lines])
        )
    sweep(tmp_path / "a/a.csv", tmp_path, suite="notes", models=["prevalence"])
    with pytest.raises(InputError, match="other data"):
        sweep(tmp_path / "b/b.csv", tmp_path, suite="notes", models=["prevalence"])


def test_a_trial_whose_workers_kept_dying_keeps_its_checkpoint_and_its_first_cause(simulated_mimic, tmp_path):
    planner = planner_for(simulated_mimic, tmp_path)
    while job := planner.take():
        key = job.spec.key
        write_text(planner.store.checkpoint(key), "epochs")
        planner.store.write_failure(key, Failure(cause="RuntimeError at mine.py, line 3"))
        planner.finish(key, "died")
    assert planner.store.checkpoint(key).exists()
    assert planner.store.failure(key).cause == "RuntimeError at mine.py, line 3"


def test_a_finished_trial_that_shows_up_late_is_waited_for(simulated_mimic, tmp_path):
    planner = planner_for(simulated_mimic, tmp_path)
    spec = planner.take().spec
    run_trial(spec, planner.store, trial_context(Job(spec), planner.store))
    hidden = planner.store.folder(spec.key).rename(tmp_path / "hidden")
    Timer(0.2, hidden.rename, [planner.store.folder(spec.key)]).start()
    planner.finish(spec.key, "done")
    assert (tally(planner).done, planner.has_work()) == (1, False)


def test_a_worker_with_another_encoder_stores_nothing(simulated_mimic, tmp_path):
    planner = planner_for(simulated_mimic, tmp_path)
    with pytest.raises(TrialError, match="encoder"):
        spec = planner.take().spec.model_copy(update={"revision": "other"})
        run_trial(spec, planner.store, trial_context(Job(spec), planner.store))
    assert not stored_trials(tmp_path)


def test_a_search_space_may_hold_numpys_numbers(run, monkeypatch):
    monkeypatch.setattr(Spy, "space", {"power": np.arange(1, 4)})
    assert [job.spec.config["power"] for job in run(models=["tests.stand_ins:Spy"], search="greedy")] == [
        1,
        2,
        3,
    ]


def test_time_left_follows_the_finished_trials_and_the_slots(simulated_mimic, tmp_path):
    planner = planner_for(simulated_mimic, tmp_path, splits=5)
    assert seconds_left(planner, 2) is None
    run_here(planner, job := planner.take())
    assert seconds_left(planner, 2) == pytest.approx(2 * planner.spent[job.spec.key])


def test_the_first_split_goes_first_and_then_the_longest_trials(simulated_mimic, tmp_path):
    planner = planner_for(simulated_mimic, tmp_path, models=["popularity", "logistic"], splits=3)
    records = [planner.search_of(job.spec.key).record for job in iter(planner.take, None)]
    assert [f"{record.model} {record.split}" for record in records] == [
        "logistic 0",
        "popularity 0",
        "logistic 1",
        "logistic 2",
        "popularity 1",
        "popularity 2",
    ]


def test_only_trials_that_ever_led_keep_predictions_and_another_search_retrains_the_rest(run, tmp_path):
    run(search="optuna", trials=12)
    (search,) = load_results(tmp_path / "out")[0].searches
    found = [trial.valid_score for trial in search.trials]
    assert [bool(trial.files) for trial in search.trials] == [
        s > max(found[:at], default=0) for at, s in enumerate(found)
    ]
    assert run(search="optuna", trials=5) == []
    loser = next(trial for trial in search.trials if not trial.files)
    assert [job.spec.key for job in run(settings=loser.spec.config)] == [loser.key]
    assert len(rows(tmp_path / "out/prescriptions/scores.csv")) > 10


def test_large_predictions_are_kept_for_the_latest_leaders_and_the_rest_come_back(run, tmp_path, monkeypatch):
    run(tmp_path / "whole", search="greedy")
    (search,) = load_results(tmp_path / "whole")[0].searches
    led = [trial.key for trial in search.trials if trial.files]
    assert len(led) > 2
    monkeypatch.setattr("visitbench.store.progress._FORMER_LEADERS_BYTES", prediction_bytes(search.chosen))
    run(search="greedy")
    assert [t.key for t in load_results(tmp_path / "out")[0].searches[0].trials if t.files] == led[-2:]
    assert [job.spec.key for job in run(search="greedy", trials=1)] == led[:1]
    run(tmp_path / "whole", search="greedy", trials=1)
    assert rows(tmp_path / "out/prescriptions/scores.csv") == rows(
        tmp_path / "whole/prescriptions/scores.csv"
    )


@pytest.mark.parametrize(
    ("suite", "models"),
    [
        ("prescriptions", ["retain", "arci", "logistic", "popularity", "knn"]),
        ("notes", ["prevalence", "tfidf", "svm", "caml", "dipole"]),
        ("notes", ["dslam[frozen=true]", "caml-bert[frozen=true]"]),
    ],
)
def test_the_disk_that_a_run_needs_is_known_beforehand(
    run, simulated_mimic, small_encoder, tmp_path, suite, models
):
    settings = {"epochs": 1, "width": 64, "encoder": small_encoder}
    changes = {"suite": suite, "models": models, "splits": 2, "settings": settings}

    def stored():
        return sum(path.stat().st_size for path in tmp_path.glob("out/.store/**/*.*"))

    needed, _ = bytes_needed(planner_for(simulated_mimic, tmp_path / "out", **changes), 1)
    before = stored()
    run(**changes)
    assert needed == pytest.approx(stored() - before, rel=0.25)
