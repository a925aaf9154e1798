from types import SimpleNamespace

import numpy as np
import pytest
import torch

from baghzero.agents import Decision
from baghzero.agents.inference.evaluators import make_evaluator
from baghzero.agents.network import build_network
from baghzero.agents.search.batched import Search
from baghzero.agents.search.memory import SearchResult
from baghzero.env import Game, Position, Side, load_rules
from baghzero.env.game import stages
from baghzero.env.kernels import CAPTURES, MOVE_LIMIT, ONGOING, canonical
from baghzero.training import load_config
from baghzero.training.config import SelfPlaySettings
from baghzero.training.selfplay.games import Ply, play_games
from baghzero.training.selfplay.opponents import AgentOpponent
from baghzero.training.selfplay.replay import ReplayBuffer
from baghzero.training.selfplay.samples import STORED_MOVES, UNKNOWN_DELAY, Samples
from baghzero.training.selfplay.shard import play_shard
from baghzero.training.selfplay.starts import start_games
from baghzero.training.selfplay.targets import delay_targets, value_targets

NO_STARTS = np.zeros((0, 5), np.int64)


def shard(rules="standard", **overrides):
    config, rules = load_config("smoke", {"selfplay.games": 12, **overrides}), load_rules(rules)
    torch.manual_seed(0)
    return play_shard(config, rules, 1, build_network(rules, config.network).weights(), (0, NO_STARTS))


@pytest.mark.parametrize("algorithm", ["gumbel", "puct"])
@pytest.mark.parametrize("name", ["standard", "no-repeat", "capture-all", "aadu-puli"])
def test_samples_are_canonical_positions_with_a_policy_over_their_legal_moves(name, algorithm):
    played = shard(name, **{"search.algorithm": algorithm})
    counts, samples = played.counts, played.samples
    assert (
        sum(counts[key] for key in ("tiger_wins", "goat_wins", "draws", "cut_off")) == counts["games"] == 12
    )
    for row in range(samples.size):
        game = Game(Position(*samples.positions[row].tolist()), rules=name)
        assert canonical(game.rules.tables, game.position)[0] == game.position
        stored, legal = (
            set(samples.actions[row].tolist()) - {-1},
            {move.action for move in game.legal_moves()},
        )
        assert stored == legal or (stored < legal and (name == "no-repeat" or len(stored) == STORED_MOVES))
        assert samples.policy[row].sum() == pytest.approx(1, abs=0.01) or len(legal) > STORED_MOVES
    value, draw = samples.outcome.T
    assert (draw >= -1e-5).all()
    assert (np.abs(value) + draw <= 1 + 1e-5).all()


@pytest.mark.parametrize("architecture", ["mlp", "conv"])
def test_search_threads_give_the_same_samples_every_time(architecture):
    settings = {"selfplay.max_plies": 6, "network.architecture": architecture, "network.width": 8}
    first, second = (shard(**settings, **{"selfplay.threads": 3}) for _ in range(2))
    assert first.counts["games"] == 36
    for ours, theirs in zip(first.samples, second.samples, strict=True):
        np.testing.assert_array_equal(ours, theirs)


def one_game(values, ending, policy=(1.0, 0.0)):
    """Plies in which the search said `values`, and column 0 was played. The last mover wins by capture."""
    plies = []
    for number, value in enumerate(values):
        found, last = SearchResult.allocate(1, 2), number == len(values) - 1
        found.outcome[0], found.policy[0] = (value, 0), policy
        zero, endings = np.zeros(1, int), np.array([ending if last else ONGOING])
        results = np.array([int(last and ending == CAPTURES)])
        plies.append(Ply(zero, None, found, zero, endings, results, 0, None, np.array([False])))
    return plies


@pytest.mark.parametrize(
    ("plies", "td_lambda", "discount", "expected"),
    [
        (one_game([0.1, 0.2, 0.3], CAPTURES), 1, 0.9, [0.729, -0.81, 0.9]),
        (one_game([0.1, 0.2, 0.3], CAPTURES), 0, 0.9, [0.1, 0.2, 0.3]),
        (one_game([0.2, 0.4], CAPTURES), 0.5, 1, [-0.25, 0.7]),
        (one_game([0.1, 0.2, 0.3], MOVE_LIMIT), 1, 1, [0.3, -0.3, 0.3]),
        (one_game([0.2], CAPTURES, policy=(0.2, 0.8)), 1, 1, [0.4]),
    ],
    ids=["result", "search", "mixed", "cut-off", "explored"],
)
def test_value_targets(plies, td_lambda, discount, expected):
    settings = SelfPlaySettings(td_lambda=td_lambda, weighting="policy")
    assert np.concatenate(value_targets(plies, settings, discount))[:, 0] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("other_value", "other_visits", "by_opponent", "expected"),
    [
        (0.5, 10, False, [(-0.3, 0.4), (0.3, 0.4), (1, 0)]),
        (-0.9, 10, False, [(1, 0), (-1, 0), (1, 0)]),
        (0.5, 9, False, [(1, 0), (-1, 0), (1, 0)]),
        (0.5, 10, True, [(1, 0), (-1, 0), (1, 0)]),
    ],
    ids=["taken back", "within the margin", "hardly searched", "an opponent's blunder"],
)
def test_hindsight_takes_back_a_losing_move_that_had_a_good_alternative(
    other_value, other_visits, by_opponent, expected
):
    plies = one_game([0, 0, 0], CAPTURES)
    blunder = plies[1]
    blunder.search.visits[0] = 20, other_visits
    blunder.search.move_outcomes[0] = (0.9, 0), (other_value, 0.4)
    blunder.by_opponent[0] = by_opponent
    targets = value_targets(plies, SelfPlaySettings(hindsight_margin=0.2), discount=1)
    np.testing.assert_allclose(np.concatenate(targets), expected, atol=1e-6)


def played_games(opponent=None, **changes):
    """Each game as a `Game`, with the plies and their targets. The network is made up."""
    config = load_config("alphazero", {"search.sims": 6, "selfplay.games": 10, "network.width": 8, **changes})
    rules, rng = load_rules("standard:move_limit=44"), np.random.default_rng(0)
    torch.manual_seed(0)
    evaluator = make_evaluator(rules, config.network, build_network(rules, config.network).weights())
    starts = start_games(rules, config.selfplay, NO_STARTS, rng)
    rival = opponent and AgentOpponent(opponent, rules, starts, config.selfplay.side, rng)
    plies = play_games(Search(rules, config.search, evaluator, 10), starts, config.selfplay, rng, rival)
    games = [Game(rules=rules) for _ in range(10)]
    for ply in plies:
        for number, actions, column in zip(ply.games, ply.search.actions, ply.played, strict=True):
            games[number].play(int(actions[column]))
    return games, plies, value_targets(plies, config.selfplay, config.search.discount)


@pytest.mark.parametrize("weighting", ["none", "policy", "hindsight"])
def test_with_lambda_1_and_no_weighting_the_targets_are_the_discounted_results(weighting):
    games, plies, targets = played_games(**{"search.discount": 0.9, "selfplay.weighting": weighting})
    assert {game.outcome.winner is None for game in games} == {True, False}
    results = [
        games[number].outcome.value(Side(age % 2)) * 0.9 ** (games[number].ply - age)
        for age, ply in enumerate(plies)
        for number in ply.games
    ]
    expected = np.stack([results, 1 - np.abs(results)], axis=1)
    assert np.allclose(np.concatenate(targets), expected, atol=1e-5) == (weighting == "none")


def test_moves_are_sampled_by_visits_and_then_greedy():
    plies = played_games(**{"selfplay.sampled_plies": 8})[1]
    most_visited = [
        (ply.search.visits[range(len(ply.played)), ply.played] == ply.search.visits.max(axis=1)).all()
        for ply in plies
    ]
    assert all(most_visited[8:]) and not all(most_visited[:8])


@pytest.mark.parametrize(("side", "first_plies"), [("goat", {1}), ("tiger", {0}), ("both", {0, 1})])
def test_an_opponent_makes_all_the_moves_of_the_other_side(side, first_plies):
    def last_moves(games):
        return [Decision(game.legal_moves()[-1]) for game in games]

    changes = {"selfplay.side": side, "selfplay.opponent": "random"}
    games = played_games(SimpleNamespace(decide=last_moves), **changes)[0]
    found = set()
    for game in games:
        is_last = [
            move == stage.legal_moves()[-1] for stage, move in zip(stages(game), game.moves, strict=False)
        ]
        (first,) = (first for first in (0, 1) if all(is_last[first::2]))
        found.add(first)
    assert found == first_plies


def test_each_sample_s_line_starts_from_its_own_position():
    played, tables = shard(**{"network.heads": "any", "selfplay.threads": 2}), load_rules("standard").tables
    starts = [canonical(tables, Position(*row))[0] for line in played.lines for row in line[:-1].tolist()]
    assert starts == [Position(*row) for row in played.samples.positions.tolist()]
    assert sum(line[-1, 3] - line[0, 3] for line in played.lines) == played.counts["captures"]


def test_only_a_won_game_tells_the_delay():
    assert np.concatenate(delay_targets(one_game([0, 0, 0], CAPTURES), 0.9)) == pytest.approx(
        [0.271, 0.19, 0.1]
    )
    assert np.concatenate(delay_targets(one_game([0, 0], MOVE_LIMIT), 0.9)).tolist() == [UNKNOWN_DELAY] * 2


@pytest.mark.parametrize("name", ["standard", "no-repeat"])
def test_stored_samples_are_smaller_and_come_back_the_same(name):
    samples = shard(name).samples
    stored = samples.to_stored()
    assert sum(array.nbytes for array in stored.values()) < 0.8 * sum(array.nbytes for array in samples)
    np.testing.assert_equal(Samples.from_stored(stored), samples)


def test_the_buffer_keeps_and_draws_only_the_newest_samples():
    replay, rng = ReplayBuffer(capacity=50, window=0.5), np.random.default_rng(0)
    for first, size, oldest in [(0, 20, 0), (20, 20, 20), (40, 20, 30), (60, 70, 80), (130, 5, 85)]:
        samples = Samples.allocate(size)
        samples.surprise[:] = np.arange(first, first + size)
        replay.add(samples)
        assert set(replay.draw(2000, rng).surprise) == set(range(oldest, first + size))


def test_full_capture_credit_values_a_cut_off_game_by_its_captures():
    settings = {"max_plies": 1, "random_starts": 1, "replay_starts": 0, "capture_credit": 1}
    samples = shard("capture-all", selfplay=settings).samples
    captured, tigers_turn = samples.positions[:, 3].astype(float), samples.positions[:, 4] == 1
    assert captured.max() > 5
    np.testing.assert_allclose(samples.outcome[:, 0], np.where(tigers_turn, 1, -1) * captured / 20, atol=1e-3)
