"""How often the arena's 95% intervals hold the truth, and how often the SPRT errs, in simulated play.

python benchmarks/interval_coverage.py [games grades]
"""

import math
import sys
from collections import defaultdict
from itertools import permutations

import numpy as np
from scipy.optimize import brentq

from baghzero.arena.grading.clusters import with_games
from baghzero.arena.grading.grades import answer_suite
from baghzero.arena.grading.suites import final_suite
from baghzero.arena.stats.intervals import Estimate, elo_estimate, elo_of, score_of
from baghzero.arena.stats.rates import difference_estimate, mean_estimate, rate_estimate
from baghzero.arena.stats.ratings import fit_ratings
from baghzero.arena.stats.sprt import Sprt
from baghzero.env.rules import STANDARD

RANDOM = np.random.default_rng(0)


def shares(elo: float, nu: float) -> np.ndarray:
    """Loss, draw and win at an Elo lead, with draws² = nu² · wins · losses."""

    def at(strength: float) -> np.ndarray:
        weights = np.array([np.exp(-strength), nu, np.exp(strength)])
        return weights / weights.sum()

    return at(brentq(lambda strength: at(strength) @ [0, 0.5, 1] - score_of(elo), -30, 30))


def pair_shares(elo: float, nu: float, bias: float) -> np.ndarray:
    """Each opening favours one side by `bias`, which makes a pair's two games depend on each other."""
    return np.convolve(shares(elo + bias, nu), shares(elo - bias, nu))


def holds(estimate: Estimate, truth: float) -> bool:
    return estimate.low <= truth <= estimate.high


def match_coverage(games: int, elo: float, nu: float, bias: float, trials: int = 4000) -> float:
    pairs = pair_shares(elo, nu, bias)
    truth = elo_of(pairs @ np.linspace(0, 1, 5))
    samples = RANDOM.multinomial(games // 2, pairs, trials)
    return float(np.mean([holds(elo_estimate(counts.tolist()), truth) for counts in samples]))


def tournament_coverage(
    agents: int, games: int, spread: float, nu: float, lean: float = 0, gauntlet: bool = False
) -> dict[str, float]:
    hits: dict[str, list[bool]] = {"overall": [], "tiger": [], "goat": [], "advantage": []}
    for _ in range(50):
        ratings, leans = RANDOM.uniform(0, spread, agents), RANDOM.normal(0, lean, agents)
        truths = {"overall": ratings, "tiger": ratings + leans, "goat": ratings - leans}
        cells = {
            (tiger, goat): shares(truths["goat"][goat] - truths["tiger"][tiger] - 60, nu)
            for tiger, goat in permutations(range(agents), 2)
            if not gauntlet or 0 in (tiger, goat)
        }
        for _ in range(15):
            results = np.zeros((agents, agents, 3), int)
            for pair, cell in cells.items():
                results[pair] = RANDOM.multinomial(games // 2, cell)
            fit = fit_ratings(results)
            for name, found in (("overall", fit.overall), ("tiger", fit.as_tiger), ("goat", fit.as_goat)):
                hits[name] += [holds(found[k], truths[name][k] - truths[name][0]) for k in range(1, agents)]
            hits["advantage"].append(holds(fit.tiger_advantage, 60))
    # With leans, no single overall rating or advantage is the true one.
    return {name: float(np.mean(hits[name])) for name in (("tiger", "goat") if lean else hits)}


def sprt_errors(test: Sprt, nu: float, trials: int = 300) -> float:
    errors = 0
    for trial in range(trials):
        truth, right = ((test.elo0, "H0"), (test.elo1, "H1"))[trial % 2]
        pairs, counts = pair_shares(truth, nu, 0), np.zeros(5)
        while not counts.any() or not (decision := test.decision(counts.tolist())):
            counts += RANDOM.multinomial(1, pairs)
        errors += decision != right
    return errors / trials


def grades(trials: int = 1000) -> None:
    """Real answers to the final suite are the population. Drawing whole games keeps their dependence."""
    critical = [problem for problem in final_suite() if problem.optimal]
    agents = ("pretrained:sims=16", "pretrained:sims=0", "minimax:depth=2")
    answers = [answer_suite(agent, critical, rules=STANDARD) for agent in agents]
    searching, bare, minimax = (np.array([answer.is_optimal for answer in each]) for each in answers)
    values = np.array([answer.value for answer in answers[1]])
    called_a_draw = np.array([answer.predicted_result == 0 for answer in answers[1]])
    every = np.full(len(critical), True)
    sliding = np.array([problem.group == "goat_sliding" for problem in critical])
    drawn = np.array([problem.value == 0 and problem.position.turn == 1 for problem in critical])
    figures = {
        "optimal, network": (rate_estimate, [searching], every),
        "optimal, minimax": (rate_estimate, [minimax], every),
        "optimal in one group": (rate_estimate, [searching], sliding),
        "difference, search and none": (difference_estimate, [searching, bare], every),
        "difference, network and minimax": (difference_estimate, [searching, minimax], every),
        "value accuracy in draws": (rate_estimate, [called_a_draw], drawn),
        "mean value of draws": (mean_estimate, [values], drawn),
    }
    games = np.array([problem.game for problem in critical])
    truths = {
        name: estimate(*(column[counted] for column in columns), games[counted]).value
        for name, (estimate, columns, counted) in figures.items()
    }
    population = np.unique(games)
    for count in (50, 250, 800):
        # No game is drawn twice, which brings a suite's figure nearer to the truth by this factor.
        nearer = math.sqrt(1 - count / len(population))
        held = defaultdict(list)
        for _ in range(trials):
            rows = np.flatnonzero(np.isin(games, RANDOM.choice(population, count, replace=False)))
            RANDOM.shuffle(rows)
            unlabelled = [critical[row]._replace(game=None) for row in rows]
            guessed = np.array([problem.game for problem in with_games(unlabelled)])
            for name, (estimate, columns, counted) in figures.items():
                kept = counted[rows]
                sample = [column[rows[kept]] for column in columns]
                found = [estimate(*sample, labels[kept]) for labels in (games[rows], guessed, rows)]
                truth = found[0].value + (truths[name] - found[0].value) / nearer
                held[name].append([holds(each, truth) for each in found])
        for name, hits in held.items():
            rates = "games known {:.1%}, guessed {:.1%}, ignored {:.1%}".format(*np.mean(hits, axis=0))
            print(f"{name}, {count} games: {rates}", flush=True)


def games() -> None:
    for match in [(40, 0, 1, 0), (100, 0, 8, 0), (100, 100, 2, 150), (200, 200, 3, 50), (1000, 10, 18, 30)]:
        print("match: games {}, Elo {}, nu {}, bias {}:".format(*match), f"{match_coverage(*match):.1%}")
    for field in [
        {"agents": 3, "games": 100, "spread": 200, "nu": 2},
        {"agents": 6, "games": 40, "spread": 800, "nu": 1},
        {"agents": 6, "games": 100, "spread": 100, "nu": 8},
        {"agents": 20, "games": 10, "spread": 600, "nu": 2},
        {"agents": 6, "games": 40, "spread": 400, "nu": 2, "lean": 80},
        {"agents": 6, "games": 100, "spread": 300, "nu": 2, "gauntlet": True},
    ]:
        rates = ", ".join(f"{name} {rate:.1%}" for name, rate in tournament_coverage(**field).items())
        print(f"tournament {field}: {rates}")
    print(f"SPRT [0, 40] wrong at its bounds: {sprt_errors(Sprt(0, 40), nu=3):.1%}")


if __name__ == "__main__":
    parts = {"games": games, "grades": grades}
    for name in sys.argv[1:] or parts:
        parts[name]()
