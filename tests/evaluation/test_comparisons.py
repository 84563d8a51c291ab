import numpy as np
import pytest
from scipy import stats

from tests.evaluation.equal_models import null_rates
from visitbench.evaluation.comparisons import against, best_of, holm, paired_p


def by_split(values):
    return dict(enumerate(values))


@pytest.mark.parametrize("splits", [2, 5, 7])
def test_the_plain_test_is_scipys_paired_t_test(splits):
    first, second = np.random.default_rng(splits).random((2, splits))
    expected = stats.ttest_rel(first, second).pvalue
    assert paired_p(by_split(first), by_split(second), 0) == pytest.approx(expected)


def test_the_corrected_test_matches_a_worked_example():
    # The gaps have mean 0.03 and variance 0.00025, so t = 0.03 / sqrt(0.00025 * (1/5 + 20/80)) = sqrt(8).
    first, second = by_split([0.51, 0.62, 0.43, 0.54, 0.55]), by_split([0.5, 0.6, 0.4, 0.5, 0.5])
    assert paired_p(first, second, 0.25) == pytest.approx(2 * stats.t.sf(8**0.5, 4))
    assert paired_p(second, first, 0.25) == pytest.approx(0.04742, abs=1e-5)


def test_only_splits_that_both_models_finished_are_paired():
    first, second = {0: 0.9, 1: 0.5, 2: 0.7, 4: 0.6}, {4: 0.3, 3: 0.0, 2: 0.6, 1: 0.45}
    expected = stats.ttest_rel([0.5, 0.7, 0.6], [0.45, 0.6, 0.3]).pvalue
    assert paired_p(first, second, 0) == pytest.approx(expected)
    assert paired_p({0: 0.9, 1: 0.5}, {1: 0.4, 2: 0.3}, 0) is None


def test_equal_gaps_fall_back_on_the_sign_test():
    scores = by_split([0.1, 0.7, 0.3])
    assert paired_p(scores, scores, 0) == 1
    assert paired_p(by_split([0.3, 0.9, 0.5]), scores, 0) == pytest.approx(stats.binomtest(3, 3).pvalue)


def test_holm_matches_a_worked_example():
    raw = {"a": 0.01, "b": 0.04, "c": 0.03, "d": 0.005, "e": 0.6}
    assert holm(raw) == pytest.approx({"d": 0.025, "a": 0.04, "c": 0.09, "b": 0.09, "e": 0.6})
    assert holm({"a": 0.7, "b": 0.8}) == {"a": 1, "b": 1}


def test_a_model_that_cannot_be_tested_is_not_counted_in_the_family():
    best, other = by_split([0.9, 0.8, 0.7]), by_split([0.5, 0.5, 0.2])
    assert against("best", {"best": best, "other": other, "new": {0: 0.1}}, 0) == {
        "other": paired_p(other, best, 0)
    }


def test_an_easy_split_does_not_make_an_unfinished_model_the_best():
    models = {"unfinished": {0: 0.8}, "waiting": {}, "finished": {0: 0.9, 1: 0.3}}
    assert best_of(models) == "finished"
    assert best_of(models, sign=-1) == "unfinished"
    assert best_of({"waiting": {}}) is None


@pytest.mark.parametrize("splits", [5, 7])
def test_the_correction_keeps_false_positives_near_five_percent(splits):
    rates = null_rates(splits, cohorts=1500)
    assert 0.02 < rates["corrected"].pair < 0.065
    assert rates["plain"].pair > 0.11
    assert rates["corrected"].column < 0.05
    assert rates["corrected"].covered >= 0.93 > rates["plain"].covered
