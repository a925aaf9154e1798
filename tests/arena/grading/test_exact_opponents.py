"""What needs the table: games, exploits and fresh suites, on a small game that brute force can judge."""

import json
from dataclasses import replace

import pytest
from local_site import save_untrained
from small_games import OBLONG, SQUARE, grid_rules, small_table
from square_game import games_where, truth

from baghzero.agents import load_agent
from baghzero.agents.hunter import GUIDE
from baghzero.agents.neural import NeuralAgent
from baghzero.agents.perfect import PerfectAgent
from baghzero.agents.spec import parse_spec
from baghzero.arena import grade
from baghzero.arena.grading.exploit import Exploit, find_exploit
from baghzero.arena.grading.fresh import draw_suite
from baghzero.arena.grading.versus_perfect import first_losing_move, play_perfect
from baghzero.arena.match.openings import OpeningBook
from baghzero.arena.records import parse_games
from baghzero.env import Game, InputError, Side, parse_position
from baghzero.env.kernels import canonical
from baghzero.solver import find_table


@pytest.fixture
def perfect(monkeypatch):
    monkeypatch.setenv("BAGHZERO_TABLE", str(small_table(SQUARE).folder))
    return PerfectAgent(SQUARE)


@pytest.mark.parametrize("opponent", ["perfect", "hunter"])
def test_losses_against_perfect_play_are_counted_and_explained(perfect, opponent):
    report = play_perfect("random", games=20, opponent=opponent, from_start=True, rules=SQUARE)
    assert truth()[SQUARE.start][0] == 1
    assert report["lost_as_tiger"] == 1  # lost from the outset, so no move is to blame
    assert (report["start"], report["fell_short_as_tiger"]) == ("win", 0)
    assert report["fell_short_as_goat"] >= report["lost_as_goat"]  # a draw falls short too
    assert 0 < report["lost_as_tiger_low"] < 0.73 and report["lost_as_tiger_high"] == 1  # Wilson, 10 of 10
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


def test_a_grade_of_one_side_plays_only_that_side(perfect):
    result = grade("random", side=Side.GOAT, sample=4, games=3, opponent="perfect", rules=SQUARE)
    rows = result.to_frame().query("measure == 'lost_to_perfect'")
    for (start, match), row in zip(result["versus_perfect"].items(), rows.itertuples(), strict=True):
        assert match["lost_as_tiger"] is None and match["lost_as_goat"] == len(match["losses"]) / 3
        assert (row.side, row.part, row.n, row.value) == ("goat", start, 3, match["lost_as_goat"])
    assert "as goat" in str(result) and "as tiger" not in str(result)


def test_the_drawn_openings_of_another_game_are_draws(perfect):
    book = OpeningBook("drawn", SQUARE, seed=0)
    positions = {book[number].game(SQUARE).position for number in range(50)}
    assert len(positions) == 50 and {truth()[position][0] for position in positions} == {0}
    report = play_perfect("random", games=20, rules=SQUARE)
    assert report["fell_short_as_goat"] == report["lost_as_goat"] > 0
    assert all(loss["first_losing_move"] for loss in report["losses"])


def test_a_game_without_draws_is_played_from_random_openings(monkeypatch):
    rules = grid_rules(3, 3, tigers=(0, 2, 8), goats=2, captures=1, diagonals=((0, 4, 8), (2, 4, 6)))
    monkeypatch.setenv("BAGHZERO_TABLE", str(small_table(rules).folder))
    report = play_perfect("perfect", games=10, rules=rules)
    assert report["openings"] == "random" and report["lost_as_tiger"] + report["lost_as_goat"] == 1
    assert report["fell_short_as_tiger"] == report["fell_short_as_goat"] == 0
    with pytest.raises(InputError, match="drawn position"):
        find_exploit("random", Side.GOAT, rules=rules)


def replays(game, spec, side):
    agent, so_far = load_agent(spec, game.rules), Game(game.positions[0], rules=game.rules)
    for move in game.moves:
        if so_far.turn == side and agent.decide([so_far])[0].move != move:
            return False
        so_far.play(move)
    return True


def hunter_wins(start, spec, side):
    players = {side: load_agent(spec, SQUARE), side.opponent: load_agent("hunter", SQUARE)}
    game = start.copy()
    while not game.outcome:
        game.play(players[game.turn].decide([game])[0].move)
    return game.outcome.winner == side.opponent


def untrained_checkpoint(folder):
    save_untrained(path := folder / "untrained.safetensors", SQUARE)
    return path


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


def test_whatever_hunter_beats_is_exploited_on_any_budget(perfect):
    spec, beaten = "minimax:depth=2", 0
    for number, start in enumerate(
        games_where(lambda position, value: not value and position.in_hand > 2, 30)
    ):
        side = Side(number % 2)
        if hunter_wins(start, spec, side):
            found = find_exploit(spec, side, position=start.position, rules=SQUARE, budget=1)
            assert replays(found.game, spec, side) and found.game.outcome.winner == side.opponent
            beaten += found.plies > 2  # beyond the reach of one reply
    assert beaten > 2


@pytest.mark.parametrize("options", ["graph=true", "graph=false,temperature=1"])
def test_a_network_with_memory_is_exploited_as_it_plays_a_whole_game(perfect, tmp_path, options):
    spec = f"{untrained_checkpoint(tmp_path)}:sims=6,{options}"
    shortest = beaten = 0
    for number, start in enumerate(
        games_where(lambda position, value: not value and position.in_hand > 2, 12)
    ):
        side = Side(number % 2)
        found = find_exploit(spec, side, position=start.position, rules=SQUARE, budget=20)
        if hunter_wins(start, spec, side):
            assert found.game
            beaten += 1
        if found.game:
            assert replays(found.game, spec, side) and found.game.outcome.winner == side.opponent
        if found.game and found.exhaustive and found.plies < 5:
            assert shortest_by_brute_force(start, spec, side, found.plies) == found.plies
            shortest += 1
    assert shortest and beaten


def test_a_losing_move_that_the_move_limit_forgives_is_no_exploit(perfect):
    rules = replace(SQUARE, move_limit=4)
    for number, start in enumerate(
        games_where(lambda position, value: not value and position.in_hand > 2, 16)
    ):
        side = Side(number % 2)
        found = find_exploit("random", side, position=start.position, rules=rules, budget=20)
        assert not found.game or found.game.outcome.winner == side.opponent


def test_an_agent_that_holds_the_start_is_exploited_from_an_opening(monkeypatch):
    """It plays perfectly in games that begin at the start, and its first legal move in others."""
    table = small_table(OBLONG)
    monkeypatch.setenv("BAGHZERO_TABLE", str(table.folder))

    def choose(game):
        values = table.move_values(game.position)
        return max(values, key=values.get) if game.positions[0] == OBLONG.start else game.legal_moves()[0]

    monkeypatch.setattr(json, "by_heart", choose, raising=False)
    found = find_exploit("python:json:by_heart", Side.GOAT, rules=OBLONG, budget=100)
    assert found.game.outcome.winner == Side.TIGER and not found.exhaustive
    assert found.game.positions[0] != OBLONG.start and table.values(found.game.positions[:1]) == 0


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
        find_exploit(spec, Side.GOAT, position=SQUARE.start, rules=SQUARE, budget=budget)


def test_a_fresh_suite_is_seeded_balanced_and_right(perfect):
    suite = draw_suite(8, rules=SQUARE, seed=1)
    assert suite == draw_suite(8, rules=SQUARE, seed=1) != draw_suite(8, rules=SQUARE, seed=2)
    others = draw_suite(8, rules=SQUARE, seed=1, avoid=suite)
    assert len({canonical(SQUARE.tables, problem.position)[0] for problem in suite + others}) == 20
    assert len({problem.game for problem in suite}) > 5
    groups = [problem.group for problem in suite if problem.optimal]
    assert [groups.count(group) for group in set(groups)] == [2] * 4
    assert [problem.value for problem in suite if not problem.optimal] == [-1] * 2
    for position, value, optimal, *_ in suite:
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


@pytest.mark.skipif(not find_table(), reason="needs the table from `baghzero solve`")
def test_grade_plays_both_opponents_or_the_one_named(cli):
    command = ("grade", "random", "--sample", 4, "--games", 2, "--workers", 1)
    report = json.loads(cli(*command, "--json").out)
    for opponent in ("perfect", "hunter"):
        assert [len(match["losses"]) for match in report[f"versus_{opponent}"].values()] == [2, 2]
    summary = cli(*command, "--opponent", "hunter").out
    assert "hunter" in summary and "perfect" not in summary


@pytest.mark.skipif(not find_table(), reason="needs the table from `baghzero solve`")
@pytest.mark.parametrize(
    ("options", "budget"), [("sims=0", 120), ("sims=8,graph=true,prior_temperature=1", 120)]
)
def test_a_network_is_exploited_by_a_line_that_it_repeats(options, budget):
    spec = f"{GUIDE}:{options}"
    found = find_exploit(spec, Side.GOAT, budget=budget)
    assert replays(found.game, spec, Side.GOAT) and found.game.outcome.winner == Side.TIGER


@pytest.mark.parametrize("options", ["algorithm=gumbel,graph=true", "temperature=1", "algorithm=best-first"])
def test_each_reply_costs_one_search_and_is_the_one_given_in_a_whole_game(monkeypatch, tmp_path, options):
    monkeypatch.setenv("BAGHZERO_TABLE", str(small_table(OBLONG).folder))
    save_untrained(path := tmp_path / "untrained.safetensors", OBLONG)
    spec = f"{path}:sims=40,{options}"
    search = Exploit(parse_spec(spec), Side.TIGER, OBLONG, seed=0, budget=99, progress=lambda *_: None)
    asked, decide = [], NeuralAgent.decide
    with monkeypatch.context() as patch:
        patch.setattr(NeuralAgent, "decide", lambda agent, games: asked.extend(games) or decide(agent, games))
        lines, agents, answered = [Game(rules=OBLONG)], {}, []
        for _ in range(3):
            tries = [line.after(move) for line in lines[:2] for move in line.legal_moves()[:3]]
            lines, agents = search._answer([game for game in tries if not game.outcome], agents)
            answered += lines
    assert len(asked) == len(answered) > 10
    assert all(replays(game, spec, Side.TIGER) for game in answered)


def test_hunter_s_games_that_begin_alike_are_played_out_once(monkeypatch):
    table, asked = small_table(OBLONG), []
    monkeypatch.setenv("BAGHZERO_TABLE", str(table.folder))

    def choose(game):
        asked.append(game.moves)
        values = table.move_values(game.position)
        return max(values, key=values.get)

    monkeypatch.setattr(json, "by_heart", choose, raising=False)
    search = Exploit(parse_spec("python:json:by_heart"), Side.GOAT, OBLONG, 0, 1, lambda *_: None)
    search.hunt([Game(rules=OBLONG)] * 40)
    late = [moves for moves in asked if len(moves) >= 4]
    assert asked.count(()) == 40 and 0 < len(late) == len(set(late))
