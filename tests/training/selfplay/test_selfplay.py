from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from tiny_runs import tiny_context, untrained_games, untrained_weights

from baghzero.agents import Decision
from baghzero.agents.inference.evaluators import make_evaluator, make_search
from baghzero.agents.search.nodes import Nodes
from baghzero.arena.match.entrant import Entrant
from baghzero.env import Game, Position, Side
from baghzero.env.game import stages
from baghzero.training import Replay, Samples, default_starts, default_targets, value_targets
from baghzero.training.context import HeadTarget
from baghzero.training.selfplay.moves import PlayState, sample_moves
from baghzero.training.selfplay.play import play_side_by_side

SCATTERED = {"selfplay.random_starts": 1, "selfplay.replay_starts": 0}
METHODS = {
    "best-first": ({}, "default"),
    "gumbel": ({}, "gumbel"),
    "puct": ({"search.algorithm": "puct"}, "gumbel"),
}


def context_of(method, changes):
    own, preset = METHODS[method]
    return tiny_context(own | changes, preset)


def scattered_games(context, count=12):
    return untrained_games(context, starts=default_starts(Samples.empty(), count, context))


def replayed(trajectories, rules):
    """Each game as a `Game`, which checks that every move is legal."""
    actions = np.split(trajectories.actions, np.cumsum(trajectories.lengths))
    return [
        Game(positions[0], rules=rules, moves=own.tolist())
        for positions, own in zip(trajectories.games(), actions, strict=False)
    ]


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("name", ["standard", "no-repeat", "capture-all", "aadu-puli"])
def test_games_are_legal_and_samples_have_a_policy_over_all_their_legal_moves(name, method):
    context = context_of(method, {"rules": name, **SCATTERED})
    trajectories = scattered_games(context)
    games, counts = replayed(trajectories, context.rules), trajectories.counts()
    assert [tuple(game.positions) for game in games] == list(trajectories.games())
    winners = [game.outcome.winner if game.outcome else "nobody yet" for game in games]
    assert [counts[key] for key in ("tiger_wins", "goat_wins", "draws", "cut_off")] == [
        winners.count(each) for each in (Side.TIGER, Side.GOAT, None, "nobody yet")
    ]

    samples = default_targets(trajectories, context)
    assert (samples.size > counts["plies"]) == (method == "best-first")
    batch = samples.batch(np.arange(samples.size))
    for position, actions in zip(batch.positions.tolist(), batch.actions.tolist(), strict=True):
        legal = {move.action for move in Game(Position(*position), rules=name).legal_moves()}
        assert set(actions) - {-1} == legal or (set(actions) - {-1} < legal and name == "no-repeat")
    assert batch.policy.sum(axis=1) == pytest.approx(1, abs=0.01)
    assert (batch.draw >= -1e-5).all()
    assert (np.abs(batch.value) + batch.draw <= 1 + 1e-5).all()


def in_order(nodes):
    return nodes.take(np.lexsort([nodes.value, *nodes.positions.T]))


@pytest.mark.parametrize(
    ("name", "sims"), [("standard", 2), ("standard", 7), ("no-repeat", 3), ("aadu-puli", 2)]
)
def test_games_played_one_by_one_are_those_played_side_by_side(name, sims):
    context = context_of(
        "best-first", {"rules": name, "search.sims": sims, "selfplay.max_plies": 40, **SCATTERED}
    )
    starts = default_starts(Samples.empty(), 30, context)
    alone = untrained_games(replace(context), starts=starts)  # `replace` seeds the generator anew
    evaluator = make_evaluator(context.rules, context.config.network, untrained_weights(context))
    search = make_search(context.rules, context.config.search, evaluator, 30, 40)
    together = play_side_by_side(search, starts, replace(context))
    assert len(alone.inner.value) > 30
    np.testing.assert_equal(*(games._replace(inner=in_order(games.inner)) for games in (alone, together)))


@pytest.mark.parametrize("method", ["best-first", "gumbel"])
def test_games_are_cut_off_at_the_first_limit_that_they_reach(method):
    context = context_of(method, {"selfplay": {"max_plies": 9, "quiet_plies": 4}, **SCATTERED})
    trajectories, reasons = scattered_games(context, 60), set()
    for game, cut_off in zip(replayed(trajectories, context.rules), trajectories.cut_off, strict=True):
        counts = [(position.in_hand, position.captured) for position in game.positions]
        quiet = [ply for ply in range(4, len(counts)) if counts[ply] == counts[ply - 4]]
        reason = "over" if game.outcome else "quiet" if quiet else "long"
        assert cut_off == (reason != "over")
        assert game.ply == min([*quiet, 9]) or (reason == "over" and game.ply < min([*quiet, 9]))
        reasons.add(reason)
    assert reasons == {"over", "quiet", "long"}


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"temperature": 1}, [0.1, 0.6, 0, 0.3]),
        ({"temperature": 0.5}, [1 / 46, 36 / 46, 0, 9 / 46]),
        ({"temperature": 1, "epsilon": 0.4}, [0.16, 0.46, 0.1, 0.28]),
        ({"temperature": 1, "epsilon": 1}, [0.25] * 4),
        ({"temperature": 0.001}, [0, 1, 0, 0]),
        ({"temperature": 1, "epsilon": 0.4, "sampled_plies": 0}, [0, 1, 0, 0]),
    ],
)
def test_moves_are_drawn_in_proportion_to_a_power_of_the_policy(settings, expected):
    count, selfplay = 20_000, {"epsilon": 0} | settings
    found = Nodes.allocate(count, 4 * count)
    found.move_counts[:], found.choice[:], found.policy[:] = 4, 1, np.tile([0.1, 0.6, 0, 0.3], count)
    moves, is_random = np.empty(count, np.int64), np.empty(count, bool)
    course = PlayState.of(count, context_of("best-first", {"selfplay": selfplay}))
    sample_moves(course, np.arange(count), 0, found, moves, is_random)
    assert np.bincount(moves, minlength=4) / count == pytest.approx(expected, abs=0.012)
    random_share = 0 if "sampled_plies" in settings else selfplay["epsilon"]
    assert is_random.mean() == pytest.approx(random_share, abs=0.012)


def whole_games(agent=None, **selfplay):
    limits = {"max_plies": 100, "quiet_plies": 100, "temperature": 1, "bootstrap": False, "td_lambda": 1}
    changes = {"rules": "standard:move_limit=44", "selfplay": limits | selfplay}
    changes["search"] = {"discount": 0.9, "proofs": False, "prior_temperature": 1}
    context = context_of("puct", changes)
    trajectories = untrained_games(context, 20, opponent=agent)
    return replayed(trajectories, context.rules), trajectories, context


@pytest.mark.parametrize("weighting", ["none", "hindsight"])
def test_with_lambda_1_and_no_weighting_the_targets_are_the_discounted_results(weighting):
    games, trajectories, context = whole_games(weighting=weighting)
    assert {game.outcome.winner is None for game in games} == {True, False}
    results = [
        game.outcome.value(Side(ply % 2)) * 0.9 ** (game.ply - ply)
        for game in games
        for ply in range(game.ply)
    ]
    assert np.allclose(value_targets(trajectories, context), results, atol=1e-5) == (weighting == "none")


def test_moves_are_sampled_by_visits_and_then_greedy():
    games, trajectories, _ = whole_games(sampled_plies=8)
    visits, ply = trajectories.played.padded("visits"), np.concatenate([range(game.ply) for game in games])
    is_most_visited = visits[range(len(ply)), trajectories.move] == visits.max(axis=1)
    assert is_most_visited[ply >= 8].all() and not is_most_visited[ply < 8].all()


@pytest.mark.parametrize(("side", "first_plies"), [("goat", {1}), ("tiger", {0}), ("both", {0, 1})])
def test_an_opponent_makes_all_the_moves_of_the_other_side(side, first_plies, monkeypatch):
    def last_moves(games):
        return [Decision(game.legal_moves()[-1]) for game in games]

    monkeypatch.setattr(Entrant, "load", lambda *_: SimpleNamespace(decide=last_moves))
    games, trajectories, _ = whole_games(Entrant.named("random").portable, side=side, opponent="random")
    found, marked = set(), []
    for game in games:
        is_last = [
            move == stage.legal_moves()[-1] for stage, move in zip(stages(game), game.moves, strict=False)
        ]
        (first,) = (first for first in (0, 1) if all(is_last[first::2]))
        found.add(first)
        marked += [ply % 2 == first for ply in range(game.ply)]
    assert found == first_plies
    assert trajectories.by_opponent.tolist() == marked


def test_a_head_s_target_sees_the_game_from_the_sample_s_own_position():
    heads = {"ends": HeadTarget(lambda game: (game[0].in_hand, len(game)), 2)}
    context = tiny_context(preset="default", heads=heads)
    trajectories = untrained_games(context)
    samples, plies = default_targets(trajectories, context), len(trajectories.move)
    assert (samples.auxiliary[:plies, 0] == samples.positions[:plies, 2]).all()
    assert samples.auxiliary[:12, 1].tolist() == list(range(13, 1, -1))
    assert samples.size > plies and np.isnan(samples.auxiliary[plies:]).all()


def test_the_buffer_keeps_the_newest_samples_and_draws_each_once_before_any_twice():
    replay = Replay()
    context = tiny_context({"learner": {"buffer": 50, "window": 0.5, "batch_size": 5}})
    for first, size, oldest in [(0, 20, 0), (20, 20, 20), (40, 20, 30), (60, 70, 60), (130, 5, 85)]:
        numbers = np.arange(first, first + size)
        counts = 1 + numbers % 3
        actions = np.repeat(numbers, counts)
        replay.add(Samples.of(np.zeros((size, 5)), numbers, counts, actions, actions), context)
        batches = list(replay.batches((first + size - oldest) // 5, context))
        assert sorted(np.concatenate([batch.value for batch in batches])) == list(range(oldest, first + size))
        assert all((batch.actions.max(axis=1) == batch.value).all() for batch in batches)
