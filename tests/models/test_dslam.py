import numpy as np
import pytest
import torch
from torch.distributions import Normal, kl_divergence

from tests.note_models import SCHEMA, build, context, examples_of, random_texts, whole_batch
from tests.plain.dslam import PlainDslam, own_name
from visitbench.evaluation.choosing import macro_auc
from visitbench_models.dslam import Gaussian

EXAMPLES = examples_of(random_texts([2, 7, 1, 3], longest=60))


def sharpened(name, encoder, **settings):
    """Fresh weights give nearly even attention, which would hide mistakes in it."""
    model = build(name, encoder=encoder, max_tokens=48, **settings)
    with torch.no_grad():
        for parameter in model.attention.parameters():
            parameter *= 2.5
    return model


@pytest.mark.parametrize("name", ["dslam", "dslam-self"])
def test_predictions_match_the_plain_version(name, small_encoder, tmp_path):
    model = sharpened(name, small_encoder)
    model.attach(context(tmp_path))
    plain = PlainDslam(model).eval()
    with torch.no_grad():
        logits = [plain.patient(notes, plain.label_vectors())[0] for notes, _ in plain.patients(EXAMPLES)]
    np.testing.assert_allclose(model.predict(EXAMPLES), torch.cat(logits).sigmoid(), atol=1e-5)


@pytest.mark.parametrize(
    ("name", "reduction"),
    [("dslam", "released"), ("dslam", "sum"), ("dslam", "mean"), ("dslam-self", "released")],
)
def test_the_elbo_and_every_gradient_match_the_plain_version(
    name, reduction, small_encoder, tmp_path, monkeypatch
):
    settings = {"kl_weight": 0.3, "kl_reduction": reduction, "dropout": 0, "gate_dropout": 0}
    model = sharpened(name, small_encoder, **settings).eval()
    batch, targets = whole_batch(model, EXAMPLES, tmp_path)
    plain = PlainDslam(model).train()
    plain.bert.eval()
    monkeypatch.setattr(torch, "randn_like", lambda mean: torch.linspace(-1, 1, 16).expand_as(mean))
    ours, theirs = model.loss(batch, targets), plain.loss(plain.patients(EXAMPLES))
    (ours + theirs).backward()
    torch.testing.assert_close(ours, theirs)
    for key, parameter in model.named_parameters():
        expected = plain.get_parameter(own_name(key)).grad
        # Some gradients, such as a softmax's bias, are zero but for rounding, which grows with the loss.
        tolerance = 1e-3 * expected.abs().max().item() + 1e-6 * theirs.item()
        torch.testing.assert_close(parameter.grad, expected, atol=tolerance, rtol=0, msg=key)


def test_the_kl_matches_torch_distributions():
    values = torch.randn(4, 50, 8, generator=torch.Generator().manual_seed(0))
    first, second = Gaussian(*values[:2]), Gaussian(*values[2:])
    expected = kl_divergence(*(Normal(mean, (log / 2).exp()) for mean, log in (first, second)))
    torch.testing.assert_close(first.kl(second), expected)


def test_samples_have_the_posteriors_mean_and_variance():
    torch.manual_seed(0)
    samples = Gaussian(torch.full((20_000,), 3.0), torch.full((20_000,), np.log(4))).sample()
    assert (samples.mean().item(), samples.var().item()) == pytest.approx((3, 4), rel=0.03)


@pytest.mark.parametrize(("name", "changes"), [("dslam", True), ("dslam-self", False)])
def test_label_descriptions_steer_only_label_attention(name, changes, small_encoder, tmp_path):
    other = SCHEMA.model_copy(update={"descriptions": ("broken leg", "asthma", "depression")})
    weights = []
    for schema in (SCHEMA, other):
        model = sharpened(name, small_encoder, schema=schema)
        model.attach(context(tmp_path))
        weights.append(model.explain(EXAMPLES.take(np.array([0]))).weights[0])
    assert (np.abs(weights[0] - weights[1]).sum() > 0.05) == changes


@pytest.mark.parametrize("frozen", [False, True])
def test_explanations_give_whole_words_the_attention_of_their_pieces(frozen, small_encoder, tmp_path):
    examples = examples_of([["Fever.", "", "Metoprolol for pneumothorax", "never read"]])
    model, tuned = (sharpened("dslam", small_encoder, frozen=choice) for choice in (frozen, False))
    model.attach(context(tmp_path))
    explained = model.explain(examples.take(np.array([2])))
    assert explained.words == [["fever", "."], [], ["metoprolol", "for", "pneumothorax"]]

    plain = PlainDslam(tuned).eval()
    ids, mask = plain.tokenise([examples.notes[2]])
    with torch.no_grad():
        pieces = plain.attend(ids[0], mask[0], plain.label_vectors())[1][1:]
    counts = [len(plain.tokenizer.tokenize(word)) for word in explained.words[2]]
    assert max(counts) > 1
    expected = [part.sum() for part in pieces[: sum(counts)].split(counts)]
    np.testing.assert_allclose(explained.weights[2], expected, atol=2e-3)


def test_a_word_cut_by_the_token_limit_is_shown_whole(small_encoder, tmp_path):
    model = build("dslam", encoder=small_encoder, max_tokens=4)
    model.attach(context(tmp_path))
    assert model.explain(examples_of([["no pneumothorax seen"]])).words == [["no", "pneumothorax"]]


@pytest.mark.parametrize(("max_tokens", "learns"), [(1000, True), (300, False)])
def test_it_learns_a_signal_at_token_900_if_it_reads_that_far(small_encoder, tmp_path, max_tokens, learns):
    truth = np.random.default_rng(0).random((80, 1)).repeat(2, axis=1) < 0.5
    texts = [
        ["stable " * 900 + ("septicemia " if ill else "improved ") * 3 + "stable " * 20] for ill, _ in truth
    ]
    examples = examples_of(texts, truth)
    model = build("dslam", encoder=small_encoder, frozen=True, max_tokens=max_tokens, epochs=6, lr=3e-3)
    model.fit(examples.take(np.arange(50)), examples.take(np.arange(50, 60)), context(tmp_path))
    test = examples.take(np.arange(60, 80))
    assert (macro_auc(test.truth(), model.predict(test).round(4)) > 0.95) == learns
