import hashlib
import math
import random
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from baghzero.agents import load_agent
from baghzero.agents.minimax import agent as minimax
from baghzero.agents.minimax.agent import MinimaxAgent
from baghzero.env import Game, InputError, Rules, Side
from baghzero.env.rules import RULE_SETS

WIN = 30_000


def documented_score(game):
    """The evaluation as docs/agents.md gives it, from sets of points."""
    board, position = game.rules.board, game.position
    tigers, goats = ({point for point in range(32) if bits >> point & 1} for bits in position[:2])
    empty = set(range(board.points)) - tigers - goats
    moves = [move for move in board.moves if move.origin in tigers and move.target in empty]
    steps = [move for move in moves if move.over is None]
    jumps = [move for move in moves if move.over in goats]
    exposed = {move.target for move in board.moves if move.over is None and move.origin not in {None, *goats}}
    score = (
        100 * position.captured
        + 20 * len({jump.over for jump in jumps})
        + 2 * len(steps)
        - 10 * len(tigers - {move.origin for move in steps + jumps})
        - 20 * len(empty - exposed - {jump.target for jump in jumps})
    )
    return score if game.turn == Side.TIGER else -score


def textbook_score(game, depth, level=0, alpha=-math.inf, beta=math.inf):
    if game.outcome:
        return game.outcome.value(game.turn) * (WIN - level)
    if level == depth:
        return documented_score(game)
    for move in game.legal_moves():
        alpha = max(alpha, -textbook_score(game.after(move), depth, level + 1, -beta, -alpha))
        if alpha >= beta:
            break
    return alpha


def as_value(score):
    return math.copysign(1, score) if abs(score) > WIN - 100 else math.tanh(score / 300)


def shuffled(game, plies, chance):
    """The game after random moves, with a liking for taking the last one back."""
    for _ in range(plies):
        moves = [move for move in game.legal_moves() if not game.after(move).outcome]
        back = [
            m
            for m in moves
            if game.ply > 1 and (m.target, m.origin) == (game.moves[-2].origin, game.moves[-2].target)
        ]
        if moves:
            game.play(chance.choice(back if back and chance.random() < 0.7 else moves))
    return game


def check_against_textbook(game, depth, seed):
    decision = MinimaxAgent(depth, seed=seed).choose(game)
    chance = random.Random(seed)
    ranked = sorted(game.legal_moves(), key=lambda _: chance.random())
    scores = {move: -textbook_score(game.after(move), depth, 1) for move in ranked}
    assert decision.move == max(ranked, key=scores.get)
    assert decision.value == as_value(scores[decision.move])
    end = game.copy()
    for move in decision.line:
        end.play(move)
    assert end.outcome or len(decision.line) == depth
    length = len(decision.line)
    assert (-1) ** length * textbook_score(end, length, length) == scores[decision.move]


@pytest.mark.parametrize("rules", [*RULE_SETS.values(), Rules(move_limit=12)], ids=[*RULE_SETS, "short"])
def test_it_plays_as_a_textbook_search_does(rules):
    chance = random.Random(1)
    for seed, plies in enumerate((5, 20, 39, 45)):
        check_against_textbook(shuffled(Game(rules=rules), plies, chance), 2 if plies < 25 else 3, seed)


@pytest.mark.parametrize("repetition", ["threefold", "forbidden", "allowed"])
def test_repetition_never_corrupts_the_table(repetition, reference, monkeypatch):
    """With a table of one entry, which is overwritten at once, the search has no transpositions to use."""
    rules, chance = replace(Rules(), repetition=repetition), random.Random(2)
    rows = [
        row for row in reference("critical-positions.tsv") if row["position"].endswith(("@0 c0", "@0 c1"))
    ]
    games = [shuffled(Game(row["position"], rules=rules), chance.randrange(8), chance) for row in rows[:50]]
    with_table = MinimaxAgent(8).decide(games)
    full_size = minimax.new_workspace
    monkeypatch.setattr(
        minimax, "new_workspace", lambda depth: (space := full_size(depth))._replace(table=space.table[:1])
    )
    assert [(d.move, d.value) for d in MinimaxAgent(8).decide(games)] == [
        (d.move, d.value) for d in with_table
    ]
    check_against_textbook(games[0], 4, seed=0)


def test_its_choices_are_frozen(reference):
    """Published results depend on these moves. If this fails, undo the change: do not update the digest."""
    games = [Game(row["position"]) for row in reference("critical-positions.tsv")[::40]]
    games += [Game(rules=rules) for rules in RULE_SETS]
    choices = [
        f"{decision.move} {decision.value:.4f}"
        for depth in (1, 2, 4, 6)
        for decision in MinimaxAgent(depth, seed=7).decide(games)
    ]
    assert hashlib.sha256(" ".join(choices).encode()).hexdigest()[:16] == "c07bda771310fefe"


@pytest.mark.parametrize("spec", ["minimax:depth=5", "mcts:sims=3000"])
@pytest.mark.parametrize("side", Side, ids=str)
def test_forced_wins_are_found_and_are_real(spec, side, reference):
    """The independent solver confirms each claimed win, and a textbook search finds no quick one missed."""
    rows = [row for row in reference("critical-positions.tsv") if "@0" in row["position"]]
    rows = [row for row in rows if Game(row["position"]).turn == side]
    rows = [row for row in rows if row["value"] == "win"][:80] + [
        row for row in rows if row["value"] == "draw"
    ][:10]
    agent, deep_wins = load_agent(spec), 0
    for row in rows:
        game = Game(row["position"])
        [decision] = agent.decide([game])
        # Playouts that all win also give a value of 1, but only a proof ends the search early.
        if abs(decision.value) == 1 and (decision.visits is None or decision.visits.sum() < 3000):
            assert (decision.value, row["value"]) == (1, "win")
            assert decision.move.name in row["optimal_moves"].split()
            deep_wins += len(decision.line) >= 3
        else:
            assert textbook_score(game, 3, alpha=WIN - 100) == WIN - 100
    assert deep_wins >= 3


def test_a_side_that_is_behind_takes_a_draw_by_repetition():
    there_and_back = ["A1B1", "D5C5", "B1A1", "C5D5"]
    game = Game("TXXTT/GGGGT/GGGGG/GGGGG/GGXGX t @0 c3", moves=(there_and_back * 2)[:-1])
    decision = MinimaxAgent(4).choose(game)
    assert (decision.move.name, decision.value) == ("C5D5", 0)
    assert MinimaxAgent(4).choose(Game(game.position)).value < 0


def test_ties_are_broken_by_the_seed():
    def first_moves(seed):
        return [decision.move.name for decision in MinimaxAgent(2, seed=seed).decide([Game()] * 40)]

    assert first_moves(1) == first_moves(1) != first_moves(2)
    assert set(first_moves(1)) == {"C1", "A3", "E3", "C5"}  # the only placements that no tiger can attack


def test_it_chooses_among_the_given_moves_only():
    game = Game("TGXXT/XXXXX/XXXXX/XXXXX/TXXXT t @15 c4")
    quiet = [move for move in game.legal_moves() if move.over is None]
    assert MinimaxAgent(2).choose(game).move.name == "A1C1"
    assert MinimaxAgent(2).choose(game, among=quiet).move in quiet
    for among in ([], Game().legal_moves()):
        with pytest.raises(InputError, match="legal moves"):
            MinimaxAgent(2).choose(game, among=among)


def test_a_time_limit_gives_the_last_finished_depth(monkeypatch):
    ticks = iter(np.arange(0, 10, 0.001))
    monkeypatch.setattr(minimax, "time", SimpleNamespace(perf_counter=lambda: next(ticks)))
    timed = MinimaxAgent(ms=12).choose(Game())
    assert 2 < len(timed.line) < 9
    fixed = MinimaxAgent(len(timed.line)).choose(Game())
    assert (timed.move, timed.value) == (fixed.move, fixed.value)
