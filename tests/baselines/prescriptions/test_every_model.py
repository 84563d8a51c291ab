"""What must hold for all prescription models, ARCI included."""

from dataclasses import replace
from functools import cache
from itertools import count
from pathlib import Path

import numpy as np
import pytest
import torch
from pydantic import ValidationError

from tests.baselines.prescriptions.support import COHORT, EXAMPLES, batch_of, class_of, untrained
from tests.examples import drug_examples, drug_schema
from tests.note_models import NOTE_MODELS
from visitbench.contract import planted
from visitbench.contract.checks import check_model
from visitbench.contract.fitting import fit
from visitbench.core.context import Context, Paused
from visitbench.core.model import checked_predict, create
from visitbench.core.ragged import Ragged
from visitbench.evaluation.choosing import prauc
from visitbench.planning.catalog import MODELS

ALL = [name for name in MODELS if name not in NOTE_MODELS and MODELS[name].kind == "trained"]
NETWORKS = ["arci", *(n for n in ALL if MODELS[n].role == "baseline" and class_of(n).rungs)]
LEARNERS = ["logistic", "knn", "boosting", *NETWORKS]
NOISE = planted.prescriptions(signal=False)


@cache
def score(model_id, cohort):
    settings = {"epochs": 6} if model_id in NETWORKS else {}
    return fit(class_of(model_id), cohort, Path(), settings).score


def latest_wins(first_score=0, **settings):
    """A context in which each epoch scores better than the one before."""
    rising = count(first_score)
    return Context(0, Path(), lambda *_: next(rising), **settings)


def trained(model_id, examples, context, **settings):
    model_class = class_of(model_id)
    small = {"epochs": 2, "width": 8, "batch_size": 8} if model_id in NETWORKS else {}
    model = create(model_class, model_class.config_class()(**small | settings), examples.schema, seed=0)
    model.fit(examples, examples, context)
    return model


@pytest.mark.parametrize("model_id", ALL)
def test_it_keeps_the_model_contract(model_id):
    verdicts = list(check_model(class_of(model_id), MODELS[model_id].fixed))
    assert len(verdicts) >= 5
    assert [verdict for verdict in verdicts if verdict.problem] == []


@pytest.mark.parametrize("model_id", LEARNERS)
def test_it_clearly_beats_popularity_on_a_planted_signal_and_not_on_noise(model_id):
    assert score(model_id, COHORT) > score("popularity", COHORT) + 0.2
    assert score(model_id, NOISE) < score("popularity", NOISE) + 0.02


@pytest.mark.parametrize("model_id", LEARNERS)
def test_its_search_space_is_valid_ordered_and_holds_the_defaults(model_id):
    model_class = class_of(model_id)
    for key, values in model_class.space.items():
        assert list(values) == sorted(values)
        assert model_class.config_class()() in [
            model_class.config_class()(**{key: value}) for value in values
        ]


@pytest.mark.parametrize(
    ("model_id", "settings"),
    [
        ("transformer", {"width": 30, "heads": 4}),
        ("molerec", {"width": 31}),
        ("micron", {"add_above": 0.1}),
        ("retain", {"dropout": 1}),
        ("logistic", {"epochs": 3}),
    ],
)
def test_bad_settings_are_refused(model_id, settings):
    with pytest.raises(ValidationError):
        class_of(model_id).config_class()(**settings)


@pytest.mark.parametrize("model_id", NETWORKS)
def test_a_fit_paused_after_each_epoch_ends_where_an_uninterrupted_one_does(model_id, tmp_path):
    epochs_run = []

    def run(**settings):
        context = Context(
            0, tmp_path, lambda *_: epochs_run.append(1) or len(epochs_run), parts=3, **settings
        )
        return trained(model_id, EXAMPLES, context, epochs=3).predict(EXAMPLES)

    for epoch in (1, 2):
        with pytest.raises(Paused):
            run(checkpoint=tmp_path / "checkpoint", pause_after=epoch)
    resumed = run(checkpoint=tmp_path / "checkpoint")
    assert len(epochs_run) == 3
    np.testing.assert_array_equal(resumed, run())


@pytest.mark.parametrize("model_id", LEARNERS)
def test_it_copes_with_three_one_visit_histories_and_labels_it_never_saw(model_id, tmp_path):
    tiny = EXAMPLES.take(np.flatnonzero(EXAMPLES.history.lengths == 1)[:3])
    model = trained(model_id, tiny, Context(0, tmp_path, prauc, parts=4))
    assert checked_predict(model, EXAMPLES).std() > 0


@pytest.mark.parametrize("model_id", NETWORKS)
def test_it_copes_with_thousands_of_drugs_and_no_molecule(model_id, tmp_path):
    rng, drugs = np.random.default_rng(0), tuple(map(str, range(2000)))
    schema = drug_schema(labels=drugs[:600], drugs=drugs, interactions=(), molecules=((),) * 600)

    def sets(rows, among):
        return Ragged.from_lists(np.sort(rng.permutation(among)[:25]) for _ in range(rows))

    visits, targets = sets(len(EXAMPLES.drugs), 2000), sets(len(EXAMPLES), 600)
    examples = drug_examples(schema, EXAMPLES.patients, EXAMPLES.history, visits, targets, targets)
    model = trained(model_id, examples, Context(0, tmp_path, prauc), epochs=1, batch_size=24)
    assert checked_predict(model, examples).std(axis=1).min() > 0


@pytest.mark.parametrize("model_id", [name for name in NETWORKS if name != "carry"])
def test_no_step_waits_for_the_device(model_id, monkeypatch):
    """Tensors on torch's meta device hold no values, so any attempt to read one raises."""
    monkeypatch.setattr(torch.Tensor, "pin_memory", lambda tensor: tensor)
    settings = {"arci": {"ddi_weight": 0.05}, "molerec": {"layers": 2}}.get(model_id, {})
    examples = EXAMPLES.take(np.flatnonzero(EXAMPLES.history.lengths <= 2))
    model = untrained(model_id, examples, "meta", dropout=0.1, **settings)
    batch, targets = batch_of(model, examples)
    model.loss(batch, targets).backward()
    assert all(parameter.grad.is_meta for parameter in model.parameters())
    assert model.eval().probabilities(batch).shape == targets.shape


@pytest.mark.parametrize(
    ("model_id", "raised"),
    [("arci", 5.0), ("micron", 1.0), ("gamenet", 1.0), ("safedrug", 5.0), ("molerec", 0.1)],
)
def test_raising_the_ddi_weight_lowers_the_ddi_rate(model_id, raised):
    # Everyone gets the same six drugs. Two of their 15 pairs interact, so an accurate model is an unsafe one.
    examples = replace(EXAMPLES, targets=Ragged.from_lists([[0, 1, 2, 3, 7, 8]] * len(EXAMPLES)))
    quick = {"epochs": 40, "patience": 40, "lr": 0.02, "batch_size": 24, "width": 16, "dropout": 0.0}
    if model_id == "gamenet":
        quick["cooling"] = 1.0  # Otherwise its annealing has ended the penalty long before the last epoch.

    def predicted(weight):
        return trained(model_id, examples, latest_wins(), ddi_weight=weight, **quick).predict(examples) > 0.5

    accurate, safe, interactions = predicted(0.0), predicted(raised), examples.schema.interaction_matrix()

    def ddi_rate(chosen, interactions):
        sizes = chosen.sum(axis=1)
        return (chosen.astype(int) @ interactions * chosen).sum() / (sizes * (sizes - 1)).sum()

    assert ddi_rate(accurate, interactions) == pytest.approx(2 / 15, abs=0.01)
    assert ddi_rate(safe, interactions) < 0.11
    assert safe.sum(axis=1).mean() >= 2


def test_retains_contributions_add_up_to_its_logit(tmp_path):
    examples = planted.coded("sets", 30).examples
    model = trained("retain", examples, Context(0, tmp_path, prauc))
    example = examples.take(np.flatnonzero(examples.history.lengths == 3)[:1])
    found = model.explain(example)
    logit = found.base + sum(sum(visit.values()) for visit in found.visits)
    label = examples.schema.labels.index(found.label)
    assert 1 / (1 + np.exp(-logit)) == pytest.approx(model.predict(example)[0, label], abs=1e-5)
    assert (found.visit_weights.sum(), label in example.seen[0]) == (pytest.approx(1), False)


def test_personal_ranks_a_patients_own_drugs_by_count_and_then_all_by_popularity(tmp_path):
    examples = planted.prescriptions(60, repeats=True).examples
    scores = trained("personal", examples, Context(0, tmp_path)).predict(examples)
    row = examples.history.lengths.argmax()
    counts = examples.drugs.take(examples.history[row]).multi_hot(37)[:, 1:].sum(axis=0)
    expected = np.lexsort((examples.label_counts(), counts))
    assert (np.diff(scores[row, expected]) >= 0).all()
