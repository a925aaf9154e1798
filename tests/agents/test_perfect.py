"""The agents that play from the table, on a small game that brute force can judge."""

from dataclasses import replace

import pytest
from small_games import SQUARE, small_table
from square_game import games_where, truth

from baghzero.agents import load_agent
from baghzero.agents.minimax.agent import MinimaxAgent
from baghzero.agents.perfect import PerfectAgent
from baghzero.env import Game, InputError, Termination


@pytest.fixture(params=["perfect", "hunter"])
def perfect(request, monkeypatch):
    monkeypatch.setenv("BAGHZERO_TABLE", str(small_table(SQUARE).folder))
    return load_agent(request.param, SQUARE)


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


def test_among_drawing_moves_perfect_plays_what_alpha_beta_prefers():
    perfect = PerfectAgent(SQUARE, table=small_table(SQUARE))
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
        with pytest.raises(InputError, match="forbidden|other rules"):
            perfect.decide([Game(rules=rules)])
