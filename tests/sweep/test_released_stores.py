"""What a release stored must open in every later one. Never rebuild a sample: migrate it."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

from tests.harness import rows
from visitbench.core.model import checked_predict
from visitbench.sweep.export import export_predictions
from visitbench.sweep.predictions import read_predictions
from visitbench.sweep.results import load_results
from visitbench.sweep.scores import score_rows
from visitbench.sweep.trained import find_trained


@pytest.fixture(params=sorted(Path(__file__).parent.glob("format_*.zip")), ids=lambda path: path.stem)
def results(request, tmp_path):
    """A small run of both tasks on simulated patients."""
    shutil.unpack_archive(request.param, tmp_path)
    return load_results(tmp_path, "demo")[0]


def test_its_scores_and_predictions_are_whole(results, tmp_path):
    written = {(r["model"], r["metric"]): float(r["value"]) for r in rows(results.folder / "scores.csv")}
    written = {
        key: value for key, value in written.items() if key[0] != "popularity" and "masked" not in key[1]
    }
    found = {(row.model, row.metric): row.value for row in score_rows(results)}
    assert {key: found[key] for key in written} == pytest.approx(written)
    export_predictions(results, tmp_path / "all.parquet")
    assert set(pd.read_parquet(tmp_path / "all.parquet").model) == {
        "popularity",
        *(model for model, _ in written),
    }


@pytest.mark.parametrize("model", ["popularity", "arci", "tfidf"])
def test_its_weights_give_the_stored_predictions(results, model):
    trained = find_trained(results, model, None, 0)
    stored = read_predictions(results.store, trained.trial)
    assert results.store.has_weights(trained.trial.spec.key, trained.trial)
    scores = checked_predict(trained.model(print), trained.own_cohort.examples.take(stored.rows))
    assert scores == pytest.approx(stored.scores, abs=1e-3)
