"""What all sixteen notes models must do, DSLAM included."""

import numpy as np
import pytest

from tests.note_models import NOTE_MODELS, build, context, examples_of, random_texts, variant
from visitbench.contract import planted
from visitbench.contract.checks import check_model
from visitbench.contract.fitting import fit
from visitbench.core.model import checked_predict

SINGLE_NOTE = ["prevalence", "tfidf", "svm", "xgboost", "caml", "caml-self", "caml-bert", "caml-self-bert"]


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.mark.parametrize("name", NOTE_MODELS)
def test_the_contract_holds(name, small_encoder):
    verdicts = check_model(*variant(name, encoder=small_encoder, epochs=3))
    assert [verdict for verdict in verdicts if verdict.problem] == []


def told_score(name, told, encoder, cache):
    """Test macro AUC. A first visit has no earlier note, so the best possible is about 0.96."""
    frozen = {"frozen": True, "lr": 0.0015, "width": 64, "epochs": 16, "patience": 6}
    model_class, settings = variant(name, encoder=encoder)
    if "encoder" in settings:
        settings |= frozen
    return fit(model_class, planted.notes(240, told=told), cache, settings).score


@pytest.mark.parametrize("name", NOTE_MODELS)
def test_only_longitudinal_models_find_what_an_earlier_note_told(name, small_encoder, cache):
    score = told_score(name, "earlier", small_encoder, cache)
    assert score < 0.6 if name in SINGLE_NOTE else score > 0.75


@pytest.mark.parametrize("name", NOTE_MODELS)
def test_no_model_finds_what_only_a_later_note_tells(name, small_encoder, cache):
    assert told_score(name, "later", small_encoder, cache) < 0.6


@pytest.mark.parametrize("name", NOTE_MODELS)
def test_odd_cohorts_train_and_a_saved_model_reads_new_notes(name, small_encoder, cache, tmp_path):
    """One label is always true and one never; one note is empty; histories differ a hundredfold."""
    texts = [*random_texts([100, 1, 2], longest=6), ["", "?!"]]
    train = examples_of(texts, truth=np.tile([True, False], (105, 1)))
    model, loaded = (build(name, encoder=small_encoder, frozen=True, width=4) for _ in range(2))
    model.fit(train, train.take(np.array([100])), context(cache))
    model.save(tmp_path)
    assert not list(tmp_path.glob("*.pickle"))
    loaded.load(tmp_path, context(tmp_path / "new"))
    new = examples_of([["zebra crossing", ""], ["fever and cough"]])
    np.testing.assert_allclose(checked_predict(loaded, new), checked_predict(model, new), atol=1e-6)


@pytest.mark.parametrize("name", NOTE_MODELS)
def test_shared_keys_reach_only_networks_and_searches_start_from_defaults(name):
    model_class, _ = variant(name)
    defaults = model_class.config_class()().model_dump()
    shared = {"epochs", "patience", "lr", "batch_size", "width"}
    assert shared & set(defaults) == (
        set() if name in ("prevalence", "tfidf", "tfidf-history", "svm", "xgboost") else shared
    )
    assert ("encoder" in defaults) == ("bert" in name or "dslam" in name)
    for key, values in model_class.space.items():
        assert defaults[key] in values
        assert list(values) == sorted(values)
