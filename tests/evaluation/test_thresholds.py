import numpy as np
import pytest
from sklearn import metrics as sk

from tests.evaluation.test_metrics import sample
from visitbench.evaluation import thresholds


def every_cut(scores):
    return [0, *np.unique(scores)]


@pytest.mark.parametrize("levels", [2, 5, 10_000])
@pytest.mark.parametrize("scale", [1, 0.01])
def test_no_threshold_at_any_value_has_a_higher_jaccard(levels, scale, monkeypatch):
    monkeypatch.setattr("visitbench.core.ragged._CELLS_AT_ONCE", 40)
    truth, noise = sample(levels, levels, (20, 6))
    scores = ((noise + 0.4 * truth) * scale / 1.4).astype(np.float32)

    def jaccard(threshold):
        return sk.jaccard_score(truth, scores > threshold, average="samples", zero_division=0)

    assert jaccard(thresholds.best_for_sets(truth, scores)) == pytest.approx(
        max(map(jaccard, every_cut(scores)))
    )


@pytest.mark.parametrize("levels", [2, 5, 10_000])
def test_each_label_gets_its_own_best_f1(levels):
    truth, noise = sample(levels, levels, (40, 3))
    scores = ((noise + 0.5 * truth) * [0.6, 0.06, 0.006]).astype(np.float32)
    for true, score, found in zip(
        truth.T, scores.T, thresholds.best_for_each_label(truth, scores), strict=True
    ):
        best = max(sk.f1_score(true, score > cut, zero_division=0) for cut in every_cut(score))
        assert sk.f1_score(true, score > found) == pytest.approx(best)


def test_a_label_that_lacks_a_class_keeps_a_half():
    truth, scores = np.array([[1, 0, 1], [1, 0, 0]], bool), np.float32([[0.1, 0.1, 0.3], [0.2, 0.2, 0.1]])
    assert thresholds.best_for_each_label(truth, scores) == pytest.approx([0.5, 0.5, 0.2])


def test_neighbouring_floats_are_still_told_apart():
    low = np.float32(0.3)
    for scores in (np.array([[np.nextafter(at, 1), at]]) for at in (low, np.nextafter(low, 1))):
        found = thresholds.best_for_sets(np.array([[True, False]]), scores)
        assert (scores > found).tolist() == [[True, False]]


def test_the_papers_threshold_is_the_lowest_best_tenth():
    assert thresholds.best_tenth(np.array([[True, False]]), np.array([[0.65, 0.35]])) == 0.4
