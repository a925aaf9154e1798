from dataclasses import astuple

import numpy as np
import pytest
from scipy import stats

from baghzero.arena.stats.rates import difference_estimate, effective_size, mean_estimate, rate_estimate


@pytest.mark.parametrize(("hits", "size"), [(0, 1), (1, 1), (0, 50), (50, 50), (3, 20), (3938, 4000)])
def test_independent_trials_get_wilsons_interval(hits, size):
    found = rate_estimate(np.arange(size) < hits, range(size))
    expected = stats.binomtest(hits, size).proportion_ci(method="wilson")
    assert astuple(found) == pytest.approx((hits / size, *expected))


def test_independent_values_get_students_interval():
    values = np.random.default_rng(0).uniform(-0.5, 0.5, 12)
    expected = stats.ttest_1samp(values, 0).confidence_interval()
    assert astuple(mean_estimate(values, range(12))) == pytest.approx((values.mean(), *expected))
    assert astuple(mean_estimate([0.5, 0.25], [7, 7])) == (0.375, -1, 1)


def test_copies_of_an_observation_add_no_certainty():
    hits = np.random.default_rng(0).random(200) < 0.3
    assert effective_size(hits.repeat(5), np.arange(200).repeat(5)) == pytest.approx(200, rel=0.01)


def test_agents_that_always_agree_may_still_differ():
    found = difference_estimate([True] * 100, [True] * 100, range(100))
    assert found.value == 0 and 0.02 < found.high == -found.low < 0.04


def test_intervals_hold_the_truth_95_times_in_100_where_errors_gather_in_some_games():
    random = np.random.default_rng(0)
    games = np.arange(300).repeat(10)
    held = []
    for _ in range(600):
        risk = random.beta(0.5, 9.5, 300)[games]  # 5% on average
        luck = random.random(len(games))
        first = luck < risk
        second = np.where(random.random(len(games)) < 0.5, luck, random.random(len(games))) < 0.5 * risk
        trials = [
            (rate_estimate(first, games), 0.05),
            (difference_estimate(first, second, games), 0.025),
            (mean_estimate(risk - 0.1 * luck, games), 0),
            (rate_estimate(first, range(len(games))), 0.05),
        ]
        held.append([found.low <= truth <= found.high for found, truth in trials])
    *honest, ignoring_games = np.mean(held, axis=0)
    assert honest == pytest.approx([0.95] * 3, abs=0.025)
    assert ignoring_games < 0.9
