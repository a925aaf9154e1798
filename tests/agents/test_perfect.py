"""The perfect agent, games against it and the exploit search, on a small game that brute force can judge."""

import random
from dataclasses import replace
from functools import cache

import pytest
from small_games import SQUARE, brute_force, small_table

from baghzero.agents import load_agent
from baghzero.agents.minimax.agent import MinimaxAgent
from baghzero.agents.perfect import PerfectAgent
from baghzero.env import Game, InputError, Termination


@cache
def truth():
    """(value, plies to the end) by position."""
    positions, values, plies = brute_force(SQUARE)
    return dict(zip(positions, zip(values.tolist(), plies.tolist(), strict=True), strict=True))


def games_where(condition, count):
    found = [position for position, (value, plies) in truth().items() if plies and condition(position, value)]
    return [Game(position, rules=SQUARE) for position in random.Random(0).sample(found, count)]


@pytest.fixture
def perfect(monkeypatch):
    monkeypatch.setenv("BAGHZERO_TABLE", str(small_table(SQUARE).folder))
    return PerfectAgent(SQUARE)


def test_it_gets_at_least_the_value_of_every_position(perfect):
    opponents = [load_agent("random"), MinimaxAgent(3), perfect]
    for number, game in enumerate(games_where(lambda position, value: value >= 0, 150)):
        side = game.turn
        while not game.outcome:
            player = perfect if game.turn == side else opponents[number % 3]
            game.play(player.decide([game])[0].move)
        best = max(truth()[position][0] for position in game.positions if position.turn == side)
        assert game.outcome.value(side) >= best


def test_it_wins_soonest_and_loses_latest(perfect):
    games = games_where(lambda position, value: value and position.in_hand == 0, 400)
    for game, decision in zip(games, perfect.decide(games), strict=True):
        value, plies = truth()[game.position]
        assert truth()[game.after(decision.move).position] == (-value, plies - 1)
        assert decision.value == value


def test_among_drawing_moves_it_plays_what_alpha_beta_prefers(perfect):
    mattered = 0
    for game in games_where(lambda position, value: value == 0, 150):
        drawing = [move for move in game.legal_moves() if truth()[game.after(move).position][0] == 0]
        scores = {move: MinimaxAgent(4).choose(game, [move]).value for move in drawing}
        assert scores[perfect.decide([game])[0].move] == max(scores.values())
        mattered += len(set(scores.values())) > 1
    assert mattered > 20


def test_it_minds_repetitions_in_a_game_that_it_takes_over(perfect):
    """Shuffle to the brink of a third repetition: the winner must avoid it, and the loser must take it."""
    met = set()
    for game in games_where(lambda position, value: value and position.in_hand == 0, 600):
        try:
            there = [game.play(game.legal_moves()[0]).name for _ in range(2)]
            back = [name[2:] + name[:2] for name in there]
            for name in back + there + back[:1]:
                game.play(name)
        except (InputError, IndexError):
            continue
        value = truth()[game.position][0]
        if value and not game.outcome and back[1] in map(str, game.legal_moves()):
            outcome = game.after(perfect.decide([game])[0].move).outcome
            repeats = bool(outcome) and outcome.termination == Termination.REPETITION
            winning = [move.name for move in game.legal_moves() if truth()[game.after(move).position][0] < 0]
            if value < 0 or set(winning) - {back[1]}:
                assert repeats == (value < 0)
                met.add(value)
    assert met == {-1, 1}


def test_it_refuses_other_rules(perfect):
    for rules in (replace(SQUARE, repetition="forbidden"), replace(SQUARE, captures_to_win=3)):
        with pytest.raises(InputError, match="standard rules"):
            perfect.decide([Game(rules=rules)])


def replays(game, spec, side):
    agent, so_far = load_agent(spec, game.rules), Game(game.positions[0], rules=game.rules)
    for move in game.moves:
        if so_far.turn == side and agent.decide([so_far])[0].move != move:
            return False
        so_far.play(move)
    return True


def shortest_by_brute_force(game, spec, side, most):
    """Plies to the agent's first losing move, over every way for its opponent to keep the draw."""
    if game.outcome or game.ply >= most:
        return most + 1
    lengths = [most + 1]
    for after in map(game.after, game.legal_moves()):
        value = truth()[after.position][0]
        if game.turn == side and not replays(after, spec, side):
            continue
        if value == 0:
            lengths.append(shortest_by_brute_force(after, spec, side, most))
        elif game.turn == side:
            lengths.append(after.ply)
    return min(lengths)
