from dataclasses import replace

import numpy as np
import pytest
import torch
from pydantic import ValidationError

from tests.baselines.prescriptions.support import COHORT, EXAMPLES, assert_same_gradients, batch_of, untrained
from tests.plain.arci import PlainArci
from visitbench.core.errors import InputError
from visitbench.core.ragged import Ragged
from visitbench_models.arci import ArciConfig, paths


def plain_twin(model):
    """The padded equations, on the very same weights."""
    plain = PlainArci(model.config, model.schema).to(next(model.parameters()).dtype)
    plain.load_state_dict(model.state_dict(keep_vars=True), assign=True)
    return plain


def with_uneven_visits(examples):
    rng, drugs = np.random.default_rng(0), len(examples.schema.drugs)
    visits = [np.sort(rng.permutation(drugs)[: rng.integers(1, 12)]) for _ in range(len(examples.drugs))]
    return replace(examples, codes={"drugs": Ragged.from_lists(visits)})


UNEVEN = with_uneven_visits(EXAMPLES)


@pytest.fixture(params=["by table", "by visit"])
def route(request, monkeypatch):
    if request.param == "by visit":
        monkeypatch.setattr(paths, "LARGEST_TABLE", 0)


@pytest.mark.parametrize(
    "settings",
    [{}, {"heads": 5}, {"intents": False, "contrast_weight": 0}, {"bce_weight": 0, "ddi_weight": 0.05}],
    ids=str,
)
@pytest.mark.parametrize("longest", [1, 2, 4])
def test_outputs_and_gradients_match_the_padded_equations(settings, longest, route):
    examples = UNEVEN.take(np.flatnonzero(UNEVEN.history.lengths <= longest))
    model = untrained("arci", batch_size=len(examples), **settings)
    plain, (batch, targets) = plain_twin(model), batch_of(model, examples)
    torch.testing.assert_close(model(batch), plain(batch), rtol=1e-4, atol=1e-5)
    assert_same_gradients(model.loss(batch, targets), plain.loss(batch, targets), model.parameters())


def test_it_matches_the_padded_equations_at_the_papers_width():
    examples = with_uneven_visits(COHORT.examples.take(np.arange(70)))
    model = untrained("arci", width=256)
    batch, targets = batch_of(model, examples)
    assert_same_gradients(
        model.loss(batch, targets), plain_twin(model).loss(batch, targets), model.parameters()
    )


def test_a_strongly_attended_drug_of_another_patient_changes_nothing():
    model = untrained("arci")
    with torch.no_grad():
        model.paths.embedding.weight[UNEVEN.drugs[0][0]] *= 1000
    visits = UNEVEN.drugs.multi_hot(len(UNEVEN.schema.drugs))[:, UNEVEN.drugs[0][0]]
    others = np.flatnonzero([not visits[UNEVEN.history[row]].any() for row in range(len(UNEVEN))])
    np.testing.assert_allclose(model.predict(UNEVEN)[others], model.predict(UNEVEN.take(others)), atol=1e-5)


def test_scores_ignore_the_order_of_drugs_batch_mates_and_padding(route):
    model, rng = untrained("arci"), np.random.default_rng(0)
    scores = model.predict(UNEVEN)
    shuffled = Ragged.from_lists(rng.permutation(UNEVEN.drugs[row]) for row in range(len(UNEVEN.drugs)))
    alone = [model.predict(UNEVEN.take(np.array([row])))[0] for row in range(len(UNEVEN))]
    np.testing.assert_allclose(model.predict(replace(UNEVEN, codes={"drugs": shuffled})), scores, atol=1e-5)
    np.testing.assert_allclose(alone, scores, atol=1e-5)


def test_six_heads_round_the_width_down_to_252():
    assert untrained("arci", width=256, heads=6).paths.embedding.embedding_dim == 252


def test_an_explanation_holds_the_equations_attention():
    example = UNEVEN.take(np.flatnonzero(UNEVEN.history.lengths == 3)[:1])
    model = untrained("arci")
    told, plain = model.explain(example), plain_twin(model).equations(batch_of(model, example)[0])
    assert told.visits == [
        [example.schema.drugs[drug] for drug in example.drugs[visit]] for visit in range(3)
    ]
    np.testing.assert_allclose(told.visit_weights, plain["visit_weights"][0, :3, 0].detach(), atol=1e-5)
    assert len(told.attention) == 2
    for step, weights in enumerate(told.attention):
        expected = plain["attention"][step][0, :, : len(told.visits[step + 1]), : len(told.visits[step])]
        np.testing.assert_allclose(weights, expected.detach(), atol=1e-5)


def test_the_figures_arrays_are_the_contrasted_representations_of_at_most_300_examples():
    model = untrained("arci")
    batch, _ = batch_of(model, UNEVEN)
    plain, arrays = plain_twin(model).equations(batch), model.arrays(UNEVEN)
    for name in ("heads", "intents"):
        assert arrays[name].dtype == np.float16
        np.testing.assert_allclose(arrays[name][batch.rows], plain[name].detach(), atol=5e-3)
    assert model.arrays(COHORT.examples)["heads"].shape == (300, 4, 3)
    assert untrained("arci-no-intent").arrays(UNEVEN) == {}


@pytest.mark.parametrize(
    "settings", [{"intents": False}, {"width": 3}, {"bce_weight": 0, "hinge_weight": 0}, {"temperature": 0}]
)
def test_senseless_settings_are_refused(settings):
    with pytest.raises(ValidationError):
        ArciConfig(**settings)


def test_the_ddi_loss_is_refused_without_interactions():
    examples = replace(EXAMPLES, schema=EXAMPLES.schema.model_copy(update={"interactions": None}))
    with pytest.raises(InputError, match="interactions"):
        untrained("arci", examples, ddi_weight=0.05)
