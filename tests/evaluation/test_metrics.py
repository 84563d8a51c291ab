from itertools import permutations

import numpy as np
import pytest
from sklearn import metrics as sk

from visitbench.core.examples import Examples
from visitbench.core.ragged import Ragged
from visitbench.core.schema import Schema
from visitbench.evaluation.metrics import Scored, terms_of
from visitbench.evaluation.objectives import OBJECTIVES
from visitbench.evaluation.ranking import all_hit, average_precision, rank


def sample(seed, levels, shape=(60, 9)):
    """Few score levels make many ties."""
    rng = np.random.default_rng(seed)
    truth = rng.random(shape) < 0.4
    truth[np.arange(shape[0]), rng.integers(shape[1], size=shape[0])] = True
    return truth, (rng.integers(levels, size=shape) / max(1, levels - 1)).astype(np.float32)


def measured(objective, truth, scores, threshold=0.5, protocol="clean", seen=None, **fields):
    """Every standard metric that is defined."""
    schema = Schema(
        objective=objective, labels=tuple("abcdefghijklmnopqrstuvwxyz"[: truth.shape[1]]), **fields
    )
    count, had = len(truth), Ragged.from_multi_hot(np.zeros_like(truth) if seen is None else seen)
    examples = Examples(
        schema,
        np.arange(count),
        Ragged.from_lists([[0]] * count),
        np.zeros(1),
        had,
        Ragged.from_multi_hot(truth),
    )
    metrics = OBJECTIVES[objective].standard(schema)
    terms = terms_of(metrics, [Scored(examples, np.float32(scores), threshold, protocol)])
    return {metric.name: score for metric in metrics if (score := metric.score(terms[metric.name]))}


@pytest.mark.parametrize("levels", [1, 2, 4, 10_000])
@pytest.mark.parametrize("threshold", [0.3, 1.0])
def test_prescription_metrics_match_scikit_learn(levels, threshold):
    truth, scores = sample(levels, levels)
    found, predicted = measured("sets", truth, scores, threshold), scores > threshold
    expected = {
        "f1": sk.f1_score(truth, predicted, average="samples", zero_division=0),
        "jaccard": sk.jaccard_score(truth, predicted, average="samples", zero_division=0),
        "ndcg@3_all": sk.ndcg_score(truth, scores, k=3),
    }
    for k in (1, 3, 5):
        enough = truth.sum(axis=1) >= k
        expected[f"ndcg@{k}"] = sk.ndcg_score(truth[enough], scores[enough], k=k)
        assert found[f"hit@{k}"].n == found[f"ndcg@{k}"].n == enough.sum()
    assert {name: found[name].value for name in expected} == pytest.approx(expected)
    assert found["hit@1"].value == pytest.approx(found["ndcg@1"].value)
    published = measured("sets", truth, scores, protocol="published")["prauc"].value
    assert published == pytest.approx(sk.average_precision_score(truth, scores, average="samples"))


@pytest.mark.parametrize("levels", [1, 2, 3, 1000])
def test_prauc_averages_over_every_way_to_break_ties(levels):
    truth, scores = sample(0, levels, (12, 5))
    orders, expected = np.array(list(permutations(range(5)))), []
    for true, score in zip(truth, scores, strict=True):
        hits = true[orders[(np.diff(score[orders], axis=1) <= 0).all(axis=1)]]
        expected.append((hits * hits.cumsum(axis=1) / np.arange(1, 6)).sum(axis=1).mean() / true.sum())
    assert average_precision(rank(truth, scores)) == pytest.approx(expected)


@pytest.mark.parametrize("levels", [1, 2, 3, 1000])
@pytest.mark.parametrize("k", [1, 2, 3, 5])
def test_hit_needs_all_of_the_top_k_and_averages_over_every_way_to_break_ties(levels, k):
    truth, scores = sample(k, levels, (25, 5))
    orders = np.array(list(permutations(range(5))))
    expected = []
    for true, score in zip(truth, scores, strict=True):
        falling = orders[(np.diff(score[orders], axis=1) <= 0).all(axis=1)]
        expected.append(true[falling[:, :k]].all(axis=1).mean())
    assert all_hit(rank(truth, scores), k) == pytest.approx(expected)


def test_a_rank_that_no_example_reaches_is_left_out():
    found = measured("sets", np.array([[True, False]]), np.array([[0.9, 0.1]]), 0.5)
    assert found["hit@1"][:2] == (1, 1)
    assert not {"hit@3", "ndcg@5", "ddi"} & found.keys()


def test_ddi_rate_pools_pairs_over_examples():
    truth = np.ones((2, 3), bool)
    assert measured("sets", truth, [[1, 1, 1], [1, 0, 0]], interactions=[(0, 1)])[
        "ddi"
    ].value == pytest.approx(1 / 3)
    assert measured("sets", truth, np.zeros((2, 3)), interactions=[(0, 1)])["ddi"].value == 0


def test_recall_and_precision_count_the_true_labels_in_the_top_k():
    truth, scores = sample(0, 10**6, (30, 25))
    hits = np.take_along_axis(truth, np.argsort(-scores)[:, :10], axis=1).sum(axis=1)
    found = measured("sets", truth, scores)
    assert found["recall@10"].value == pytest.approx((hits / truth.sum(axis=1)).mean())
    assert found["precision@10"].value == pytest.approx(hits.mean() / 10)
    assert measured("sets", truth, np.ones_like(scores))["recall@10"].value == pytest.approx(10 / 25)


def test_the_metrics_of_one_label_match_scikit_learn():
    truth, scores = (array[:, :1] for array in sample(0, 10**6, (200, 3)))
    true, score = truth[:, 0], scores[:, 0]
    expected = {
        "auroc": sk.roc_auc_score(true, score),
        "auprc": sk.average_precision_score(true, score),
        "f1": sk.f1_score(true, score > 0.5),
        "recall": sk.recall_score(true, score > 0.5),
        "brier": sk.brier_score_loss(true, score),
    }
    found = measured("binary", truth, scores)
    assert {name: found[name].value for name in expected} == pytest.approx(expected)


def test_calibration_leaves_barred_labels_out():
    truth, seen = np.array([[1, 0, 0], [0, 1, 0]], bool), np.array([[0, 0, 1], [1, 0, 0]], bool)
    found = measured("sets", truth, [[0.85, 0.25, 0], [0, 0.85, 0.85]], seen=seen)
    assert found["brier"].value == pytest.approx((2 * 0.15**2 + 0.25**2 + 0.85**2) / 4)
    assert found["ece"].value == pytest.approx((0.25 + abs(3 * 0.85 - 2)) / 4)


@pytest.mark.parametrize("levels", [1, 3, 10_000])
def test_notes_metrics_match_scikit_learn(levels):
    truth, scores = sample(levels, levels, (80, 3))
    expected = {"auc:b": sk.roc_auc_score(truth[:, 1], scores[:, 1])}
    for kind in ("micro", "macro"):
        three = sk.precision_recall_fscore_support(truth, scores > 0.5, average=kind, zero_division=0)[:3]
        expected |= dict(zip((f"{kind}_precision", f"{kind}_recall", f"{kind}_f1"), three, strict=True))
        expected[f"{kind}_auc"] = sk.roc_auc_score(truth, scores, average=kind)
    found = measured("labels", truth, scores)
    assert {name: found[name].value for name in expected} == pytest.approx(expected)


def test_the_two_macro_f1_scores_have_two_names():
    found = measured("labels", np.array([[1, 1], [1, 0]], bool), np.array([[0.9, 0.9], [0.1, 0.9]]))
    assert found["macro_f1"].value == pytest.approx(2 / 3)
    assert found["macro_f1_harmonic"].value == pytest.approx(0.75)


def test_a_label_with_one_class_is_left_out_of_macro_auc_and_counted():
    found = measured("labels", np.array([[1, 1], [1, 0]], bool), np.array([[0.1, 0.9], [0.9, 0.2]]))
    assert found["macro_auc"][:2] == (1, 1)
    assert "auc:a" not in found
