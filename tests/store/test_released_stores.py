"""What a release stored must open in every later one. Never rebuild a sample: migrate it."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.harness import rows, sweep
from tests.report.readers import report, rows_of
from visitbench.results.export import prediction_tables
from visitbench.results.patient_files import write_tables
from visitbench.results.runs import load_results
from visitbench.results.status import run_status
from visitbench.results.trained import find_trained
from visitbench.store import format_1
from visitbench.store.opening import open_store

SAMPLES = Path(__file__).parent


@pytest.fixture(params=sorted(SAMPLES.glob("format_*.zip")), ids=lambda path: path.stem)
def results(request, tmp_path):
    """A small run of both papers' tasks on simulated patients."""
    shutil.unpack_archive(request.param, tmp_path)
    return load_results(tmp_path, "demo")[0]


@pytest.fixture
def old(tmp_path):
    shutil.unpack_archive(SAMPLES / "format_1.zip", tmp_path)
    return tmp_path


def test_its_scores_and_predictions_are_whole(results, tmp_path):
    written = {(r["model"], r["metric"]): float(r["value"]) for r in rows(results.folder / "scores.csv")}
    written = {key: value for key, value in written.items() if not key[1].startswith("masked_")}
    found = {(row.model, row.metric): row.value for row in rows_of(results)}
    assert {key: found[key] for key in written} == pytest.approx(written)
    assert run_status(results)["state"] == "finished"
    write_tables(tmp_path / "all.parquet", prediction_tables(results))
    assert set(pd.read_parquet(tmp_path / "all.parquet").model) == {model for model, _ in written}


@pytest.mark.parametrize("model", ["popularity", "arci", "tfidf", "dslam"])
def test_its_weights_are_used_only_if_they_give_the_stored_predictions(results, model):
    trained, said = find_trained(results, model, None, 0), []
    entry = trained.entry
    scores = next(trained.predictor(said.append).predict(entry.cohort.examples.take(entry.split.test)))
    if (results.run.format, model) == (1, "dslam"):
        assert "trained again" in said[0]
    else:
        assert (said, scores) == ([], pytest.approx(entry.scores("test"), abs=1e-3))


def test_format_1_keeps_its_test_rows_and_its_tables_name_its_rules(old):
    (results,) = load_results(old)
    for search in results.searches:
        entry = find_trained(results, search.record.model, None, 0).entry
        with np.load(results.store.folder(entry.key) / "predictions.npz") as stored:
            assert np.array_equal(stored["rows"], entry.split.test)
            assert np.array_equal(stored["scores"], entry.scores("test"))
    report([results])
    assert all("rules of visitbench 0.1" in path.read_text() for path in (old / "demo/tables").glob("*.md"))


@pytest.mark.parametrize("writes", range(0, 9, 2))
def test_a_migration_that_is_cut_short_changes_no_old_file_and_starts_again(old, monkeypatch, writes):
    before = {path: path.read_bytes() for path in old.rglob("*") if path.is_file()}
    allowed, replace = iter(range(writes)), Path.replace

    def dying(self, target):
        if next(allowed, None) is None:
            raise KeyboardInterrupt
        return replace(self, target)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Path, "replace", dying)
        open_store(old)
    assert {path: path.read_bytes() for path in before} == before
    assert len({row.model for row in rows_of(load_results(old)[0])}) == 4


def test_a_trial_that_was_damaged_before_the_migration_stays_unfinished(old):
    path = next(old.glob(".store/trials/*/*/predictions.npz"))
    path.write_bytes(path.read_bytes()[::-1])
    assert run_status(load_results(old)[0])["left"] == 1


def test_a_new_run_under_the_same_name_keeps_the_old_one(old, simulated_mimic):
    before = rows_of(load_results(old)[0])
    planner_options = {"suite": "demo", "models": ["popularity"], "settings": {"simulate": 30}}
    sweep(None, old, **planner_options)
    assert rows_of(load_results(old, "format-1-demo")[0]) == before
    assert load_results(old, "demo")[0].run.format == format_1.FORMAT
