import math

import numpy as np
import pytest
from scipy.optimize import minimize

from baghzero.arena.stats.intervals import elo_estimate, elo_of, performance_rating, score_estimate
from baghzero.arena.stats.ratings import fit_ratings
from baghzero.arena.stats.sprt import Sprt
from baghzero.env import InputError

SCORES = np.linspace(0, 1, 5)


@pytest.mark.parametrize(
    ("counts", "test", "ratio", "decision"),
    [  # figures from fastchess's tests
        ((365, 16618, 36229, 16974, 390), Sprt(0, 2, "normalized"), 2.25, None),
        ((127, 4883, 10712, 5150, 104), Sprt(-1.75, 0.25, "normalized"), 3.01, "H1"),
        ((223, 9863, 21279, 10037, 246), Sprt(0.5, 2.5, "logistic"), -3.07, "H0"),
    ],
)
def test_sprt_vectors(counts, test, ratio, decision):
    assert test.log_likelihood_ratio(counts) == pytest.approx(ratio, abs=0.005)
    assert test.decision(counts) == decision


def test_sprt_decides_when_every_pair_ends_alike_but_not_on_one_pair():
    for model in ("logistic", "normalized"):
        test = Sprt(0, 20, model)
        assert test.decision((0, 0, 0, 0, 1)) is None
        assert test.decision((0, 0, 0, 0, 100)) == "H1"
        assert test.decision((100, 0, 0, 0, 0)) == "H0"
        assert test.decision((0, 0, 1000, 0, 0)) == "H0"


@pytest.mark.parametrize("text", ["", "5", "a,b", "5,0", "0,0", "0,1,2", "nan,5", "0,inf", "0,1e9"])
def test_bad_sprt_bounds_are_refused(text):
    with pytest.raises(InputError, match="--sprt 0,20"):
        Sprt.parse(text)


def test_intervals_of_uniform_results_match_their_closed_forms():
    unseen = 1 - math.exp(-3.841459 / 2 / 50)  # the likeliest share of a result that 50 pairs never showed
    drawn, won = score_estimate((0, 0, 50, 0, 0)), score_estimate((0, 0, 0, 0, 50))
    assert (drawn.low, drawn.value, drawn.high) == pytest.approx((0.5 - unseen / 2, 0.5, 0.5 + unseen / 2))
    assert (won.low, won.value, won.high) == pytest.approx((1 - unseen, 1, 1))


def test_interval_ends_agree_with_a_general_optimiser():
    counts = np.array([2, 9, 20, 15, 4])
    best = counts @ np.log(counts / counts.sum())
    estimate = score_estimate(counts)
    for end in (estimate.low, estimate.high):
        fit = minimize(
            lambda shares: -counts @ np.log(shares),
            np.full(5, 0.2),
            bounds=[(1e-6, 1)] * 5,
            constraints={
                "type": "eq",
                "fun": lambda shares, end=end: [shares.sum() - 1, shares @ SCORES - end],
            },
        )
        assert 2 * (best + fit.fun) == pytest.approx(3.841, abs=0.01)


def test_any_counts_give_a_finite_ordered_and_mirrored_elo():
    random = np.random.default_rng(0)
    for _ in range(100):
        size = random.choice([3, 5])
        counts = random.integers(0, 10 ** random.integers(1, 6), size) * (random.random(size) < 0.4)
        if counts.any():
            elo, mirrored = elo_estimate(counts.tolist()), elo_estimate(counts[::-1].tolist())
            assert -4000 < elo.low < elo.value < elo.high < 4000
            assert (mirrored.low, mirrored.value) == pytest.approx((-elo.high, -elo.value), abs=0.5)


def test_a_sweep_rates_above_a_near_sweep():
    sweep, near = elo_estimate((0, 0, 0, 0, 50)), elo_estimate((0, 0, 0, 1, 49))
    assert sweep.value > near.value and sweep.low > near.low > 400


def test_match_intervals_cover_the_truth():
    pairs = np.array([0.02, 0.13, 0.5, 0.3, 0.05])
    estimates = map(score_estimate, np.random.default_rng(0).multinomial(50, pairs, 1000))
    assert 0.93 <= np.mean([each.low <= pairs @ SCORES <= each.high for each in estimates]) <= 0.97


def rate(agents, tallies, anchor=0):
    """Each tally is a tiger, a goat, and the tiger's wins, draws and losses."""
    results = np.zeros((agents, agents, 3), int)
    for tiger, goat, *counts in tallies:
        results[tiger, goat] = counts
    return fit_ratings(results, anchor)


def davidson(strength, nu):
    weights = np.array([math.exp(strength), nu, math.exp(-strength)])
    return weights / weights.sum()


def test_two_agents_get_the_elo_of_their_scores():
    ratings = rate(2, [(0, 1, 60_000, 30_000, 10_000), (1, 0, 30_000, 40_000, 30_000)], 1)
    assert ratings.overall[0].value == pytest.approx(elo_of(0.75) / 2, abs=0.1)
    assert ratings.tiger_advantage.value == pytest.approx(elo_of(0.75) / 2, abs=0.1)
    assert (ratings.overall[1].low, ratings.overall[1].high) == (0, 0)


def test_each_sides_strength_is_recovered():
    as_tiger, as_goat = [0, 200, 50, -80], [0, -100, 150, -80]
    tallies = []
    for tiger, goat in np.argwhere(~np.eye(4, dtype=bool)):
        score = 1 / (1 + 10 ** (-(as_tiger[tiger] - as_goat[goat] + 40) / 400))
        shares = np.array([score - 0.1, 0.2, 0.9 - score])
        tallies.append((tiger, goat, *np.round(100_000 * shares).astype(int)))
    ratings = rate(4, tallies)
    assert [each.value for each in ratings.as_tiger] == pytest.approx(as_tiger, abs=0.5)
    assert [each.value for each in ratings.as_goat] == pytest.approx(as_goat, abs=0.5)


def test_rating_intervals_cover_the_truth_and_the_draw_rate_is_found():
    random, shares = np.random.default_rng(0), davidson(0.5, 3)
    advantage, covered, draw_rates = elo_of(shares @ [1, 0.5, 0]), [], []
    for _ in range(250):
        pairs = np.argwhere(~np.eye(5, dtype=bool))
        ratings = rate(5, [(*pair, *random.multinomial(20, shares)) for pair in pairs])
        covered += [each.low <= 0 <= each.high for each in ratings.overall[1:]]
        covered.append(ratings.tiger_advantage.low <= advantage <= ratings.tiger_advantage.high)
        draw_rates.append(ratings.draw_rate)
    assert 0.93 <= np.mean(covered) <= 0.97
    assert np.mean(draw_rates) == pytest.approx(davidson(0, 3)[1], abs=0.015)


def test_ratings_stay_sensible_when_all_games_are_drawn_or_won():
    drawn = rate(2, [(0, 1, 0, 50, 0), (1, 0, 0, 50, 0)]).overall[1]
    assert -50 < drawn.low < 0 < drawn.high < 50 and drawn.value == pytest.approx(0)
    ladder = [(a, b, 10 * (a > b), 0, 10 * (a < b)) for a in range(4) for b in range(4) if a != b]
    overall = rate(4, ladder).overall
    assert (
        0 < overall[1].low < overall[1].value < overall[2].value < overall[3].value < overall[3].high < 4000
    )


def test_a_rating_is_unbounded_unless_points_were_taken_both_ways():
    # 0, the anchor, draws with 1, and 1 with 2. Agent 3 beats 2 and 5, and 4 loses to 0.
    draws = [(0, 1, 0, 5, 0), (1, 0, 0, 5, 0), (1, 2, 4, 1, 0)]
    sweeps = [(3, 2, 5, 0, 0), (4, 0, 0, 0, 5), (3, 5, 5, 0, 0)]
    assert rate(6, draws + sweeps).unbounded == [None, None, None, "above", "below", "both"]


def test_unlinked_agents_cannot_be_rated():
    with pytest.raises(InputError, match="linked"):
        rate(3, [(0, 1, 1, 1, 1)])


def test_performance_rating():
    assert performance_rating([(100, 0.75, 10**6)]) == pytest.approx(100 + 400 * math.log10(3), abs=0.01)
    assert performance_rating([(0, 0.6, 20), (200, 0.4, 20)]) == pytest.approx(100)
    assert 500 < performance_rating([(0, 1, 20)]) < 800
