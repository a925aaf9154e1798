"""What needs the table: games, exploits and fresh suites, on a small game that brute force can judge."""

import json

import pytest
from small_games import SQUARE, small_table
from square_game import games_where, truth

from baghzero.agents import load_agent
from baghzero.agents.perfect import PerfectAgent
from baghzero.arena.grading.exploit import find_exploit
from baghzero.arena.grading.fresh import draw_suite
from baghzero.arena.grading.versus_perfect import first_losing_move, play_perfect
from baghzero.arena.records import parse_games
from baghzero.env import Game, InputError, Side, parse_position
from baghzero.solver import find_table


@pytest.fixture
def perfect(monkeypatch):
    monkeypatch.setenv("BAGHZERO_TABLE", str(small_table(SQUARE).folder))
    return PerfectAgent(SQUARE)


def test_losses_against_perfect_are_counted_and_explained(perfect):
    report = play_perfect("random", games=20, from_start=True, rules=SQUARE)
    assert truth()[SQUARE.start][0] == 1
    assert report["lost_as_tiger"] == 1  # lost from the outset, so no move is to blame
    as_goat = [loss for loss in report["losses"] if loss["side"] == "goat"]
    assert report["lost_as_goat"] == len(as_goat) / 10 > 0
    for loss in report["losses"]:
        game, mistake = Game(rules=SQUARE, moves=loss["moves"].split()), loss["first_losing_move"]
        assert (mistake is None) == (loss["side"] == "tiger")
        if mistake:
            after_goat = [truth()[position][0] for position in game.positions[1::2]]
            assert mistake["ply"] == 2 * after_goat.index(1) + 1
            assert game.positions[mistake["ply"] - 1] == parse_position(mistake["position"], SQUARE)
            assert mistake["move"] == game.moves[mistake["ply"] - 1].name not in mistake["optimal_moves"]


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


def test_an_exploit_replays_wins_and_is_the_shortest(perfect):
    spec, lengths = "minimax:depth=1", set()
    for number, start in enumerate(
        games_where(lambda position, value: not value and position.in_hand > 2, 16)
    ):
        side = Side(number % 2)
        found = find_exploit(spec, side, position=start.position, rules=SQUARE, budget=60)
        assert found.replies <= 60
        if found.game:
            assert replays(found.game, spec, side) and found.game.outcome.winner == side.opponent
            assert first_losing_move(small_table(SQUARE), found.game, side)["ply"] == found.plies
        if found.game and found.exhaustive:
            assert shortest_by_brute_force(start, spec, side, found.plies) == found.plies
            lengths.add(found.plies)
    assert len(lengths) > 2


def test_perfect_cannot_be_exploited(perfect):
    start = games_where(lambda position, value: not value and position.in_hand > 3, 1)[0]
    found = find_exploit("perfect", Side.GOAT, position=start.position, rules=SQUARE, budget=20)
    assert (found.game, found.plies, found.replies, found.exhaustive) == (None, None, 20, False)


@pytest.mark.parametrize(
    ("spec", "budget", "complaint"),
    [("random", 9, "drawn position"), ("minimax:ms=5", 9, "clock"), ("random", 0, "budget")],
)
def test_exploit_refusals(perfect, spec, budget, complaint):
    with pytest.raises(InputError, match=complaint):
        find_exploit(spec, Side.GOAT, rules=SQUARE, budget=budget)


def test_a_fresh_suite_is_seeded_balanced_and_right(perfect):
    suite = draw_suite(8, rules=SQUARE, seed=1)
    assert suite == draw_suite(8, rules=SQUARE, seed=1) != draw_suite(8, rules=SQUARE, seed=2)
    groups = [problem.group for problem in suite if problem.optimal]
    assert [groups.count(group) for group in set(groups)] == [2] * 4
    assert [problem.value for problem in suite if not problem.optimal] == [-1] * 2
    for position, value, optimal in suite:
        game = Game(position, rules=SQUARE)
        keeping = [move for move in game.legal_moves() if truth()[game.after(move).position][0] == -value]
        assert value == truth()[position][0]
        assert not optimal or list(optimal) == keeping != game.legal_moves()


@pytest.mark.skipif(not find_table(), reason="needs the table from `baghzero solve`")
def test_the_exploit_command_records_a_win_over_minimax(cli, tmp_path):
    record = tmp_path / "line.pgn"
    command = ("exploit", "minimax:depth=2", "--side", "tiger", "--budget", 80, "--record", record, "--json")
    report = json.loads(cli(*command).out)["as_tiger"]
    game = parse_games(record.read_text())[0].game
    assert report["moves"].split() == list(map(str, game.moves))
    assert replays(game, "minimax:depth=2", Side.TIGER) and game.outcome.winner == Side.GOAT
    assert cli(*command).status == 2  # the record is not overwritten
