import numpy as np
import pytest
from scipy import stats

from tests.evaluation.equal_models import fixed_test_coverage
from visitbench.evaluation.intervals import mean_interval


@pytest.mark.parametrize("splits", [2, 5, 7, 30])
def test_the_interval_is_scipys_student_interval(splits):
    values = np.random.default_rng(splits).random(splits)
    found = mean_interval(values.tolist())
    expected = stats.t.interval(0.95, splits - 1, loc=values.mean(), scale=stats.sem(values))
    assert (found.low, found.high) == pytest.approx(expected)
    assert (found.mean, found.splits) == (pytest.approx(values.mean()), splits)


def test_the_corrected_interval_matches_a_worked_example():
    # The variance is 0.025, so the error is sqrt(0.025 * (1/5 + 20/80)) = 0.106066; t(0.975, 4) = 2.776445.
    assert mean_interval([0.1, 0.2, 0.3, 0.4, 0.5], overlap=0.25).half_width == pytest.approx(0.294486, 1e-5)


def test_one_split_has_a_mean_and_no_interval():
    found = mean_interval([0.4])
    assert (found.mean, found.half_width, found.low, found.high) == (0.4, None, None, None)


def test_equal_scores_have_an_interval_of_no_width():
    assert mean_interval([0.5] * 3, overlap=0.25).half_width == 0


def test_intervals_on_a_fixed_test_set_cover_the_truth():
    assert min(fixed_test_coverage(seeds=3, patients=150, cohorts=400)) >= 0.93
