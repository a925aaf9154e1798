"""The rules core: perft, actions, the game API, symmetries and OBX."""

import copy
import pickle
import random
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from places import DATA

from baghzero.env import (
    Game,
    IllegalMoveError,
    InputError,
    NotationError,
    Outcome,
    Position,
    Side,
    Termination,
    format_position,
    kernels,
    load_rules,
    parse_position,
    perft,
)
from baghzero.env.game import batch_games

START = "TXXXT/XXXXX/XXXXX/XXXXX/TXXXT g @20 c0"
SLIDING = "TGGGT/XGGGX/GGGGG/GGGGG/TXXXT g @0 c4"
SHUFFLE = ["B2A2", "A5B5", "A2B2", "B5A5"]
BOARDS = ["standard", "aadu-puli", DATA / "rules-v1.toml"]


def random_game(rules, seed, plies=80):
    rng, game = random.Random(seed), Game(rules=rules)
    while game.ply < plies and not game.outcome:
        game.play(rng.choice(game.legal_moves()))
    return game


def test_perft_from_the_start():
    counts = [1, 21, 252, 5052, 68204, 1304788, 18592000]
    assert [perft(Game(), depth) for depth in range(7)] == counts


def test_perft_on_the_south_indian_board():
    counts = [20, 120, 2286, 19406, 351590, 2997798]
    assert [perft(Game(rules="aadu-puli"), depth) for depth in range(1, 7)] == counts


def test_perft_from_reference_positions(reference):
    rows = reference("perft.tsv")
    assert len(rows) == 14
    for row in rows:
        counts = [perft(Game(row["position"]), depth) for depth in range(1, 7)]
        assert counts == [int(row[f"depth_{depth}"]) for depth in range(1, 7)], row["position"]


def test_perft_command(cli):
    assert cli("perft", 3).out == "5052\n"
    assert cli("perft", 3, "--rules", "aadu-puli").out == "2286\n"
    for arguments in (["--", "-1"], [999], [1, "--position", "TXX"], [1, "--rules", "chess"]):
        result = cli("perft", *arguments)
        assert (result.status, result.out) == (2, "") and len(result.err.splitlines()) <= 2


@pytest.mark.parametrize(
    ("rules", "sizes", "symmetries"), [("standard", [25, 112, 80], 8), ("aadu-puli", [23, 76, 56], 2)]
)
def test_actions_are_placements_then_steps_then_jumps(rules, sizes, symmetries):
    board = load_rules(rules).board
    keys = [((m.origin is not None) + (m.over is not None), m.origin or 0, m.target) for m in board.moves]
    assert keys == sorted(set(keys))
    assert [sum(key[0] == block for key in keys) for block in range(3)] == sizes
    assert [move.action for move in board.moves] == list(range(sum(sizes)))
    assert len(board.symmetries) == symmetries


def test_standard_symmetries_are_the_turns_and_mirrors_of_a_square():
    cells, images = [divmod(point, 5) for point in range(25)], set()
    for _ in range(4):
        cells = [(column, 4 - row) for row, column in cells]
        images |= {tuple(5 * a + b for a, b in cells), tuple(5 * b + a for a, b in cells)}
    assert set(load_rules("standard").board.symmetries) == images


@pytest.mark.parametrize("rules", BOARDS)
def test_a_mirrored_game_runs_the_mirrored_course(rules):
    rules = load_rules(rules)
    tables = rules.tables
    for seed in range(4):
        played = random_game(rules, seed)
        for symmetry, action_image in enumerate(tables["action_image"][: tables["symmetries"]]):

            def image(position, symmetry=symmetry):
                return Position(
                    *(kernels.transform(tables, symmetry, b) for b in position[:2]), *position[2:]
                )

            game, mirror = Game(rules=rules), Game(image(rules.start), rules=rules)
            for move in played.moves:
                assert (mirror.action_mask()[action_image[: tables["actions"]]] == game.action_mask()).all()
                game.play(move)
                mirror.play(action_image[move.action])
                assert mirror.position == image(game.position)
            assert mirror.outcome == game.outcome
            representative, used = kernels.canonical(tables, mirror.position)
            assert representative == kernels.canonical(tables, game.position)[0]
            assert representative == image(mirror.position, used)


@pytest.mark.parametrize(
    ("position", "move", "outcome"),
    [
        ("TGXXT/XXXXX/XXXXX/XXXXX/TXXXT t @15 c4", "A1C1", Outcome(Side.TIGER, Termination.CAPTURES)),
        ("TGGGT/GGXGG/GXXXG/GGXGG/TGGGT g @4 c0", "C3", Outcome(Side.GOAT, Termination.TIGERS_BLOCKED)),
        ("TGXXT/XXXXX/XXXXX/XXXXX/TXXXT t @16 c3", "A1C1", None),
        ("TTGGG/XTGGG/GGGGG/GGGGG/GGGGT t @0 c0", "A1A2", Outcome(Side.TIGER, Termination.GOATS_BLOCKED)),
    ],
)
def test_endings(position, move, outcome):
    game = Game(position, moves=[move])
    assert game.outcome == outcome
    assert bool(game.legal_moves()) == game.action_mask().any() == (outcome is None)
    if outcome:
        assert (outcome.value(outcome.winner), outcome.value(outcome.winner.opponent)) == (1, -1)


def test_the_third_occurrence_is_a_draw():
    game = Game(SLIDING, moves=(SHUFFLE * 2)[:-1])
    assert game.outcome is None
    game.play(SHUFFLE[-1])
    assert game.outcome == Outcome(None, Termination.REPETITION)
    game.undo()
    assert game.outcome is None


def test_no_repeat_says_that_a_move_would_repeat():
    game = Game(SLIDING, rules="no-repeat", moves=SHUFFLE[:-1])
    assert SHUFFLE[-1] not in map(str, game.legal_moves())
    with pytest.raises(IllegalMoveError, match="would repeat an earlier position"):
        game.play(SHUFFLE[-1])


def test_a_win_on_the_last_ply_beats_the_move_limit():
    game = Game("TGXXT/XXXXX/XXXXX/XXXXX/TXXXT t @15 c4", rules="standard:move_limit=1")
    assert game.after("A1C1").outcome.termination == Termination.CAPTURES
    assert game.after("A1A2").outcome == Outcome(None, Termination.MOVE_LIMIT)


@pytest.mark.parametrize(
    ("position", "move", "error", "words"),
    [
        (START, "A1", IllegalMoveError, "A1 is occupied"),
        (START, "A1B1", IllegalMoveError, "no goat on A1"),
        (START, 217, IllegalMoveError, "0 to 216"),
        (START, -1, IllegalMoveError, "0 to 216"),
        (START, "B1A2", NotationError, "no step or jump"),
        (START, "F9", NotationError, "not a move"),
        ("TGXXT/XXXXX/XXXXX/XXXXX/TXXXT g @19 c0", "B1C1", IllegalMoveError, "until all are placed"),
        ("TGXXT/XXXXX/XXXXX/XXXXX/TXXXT t @19 c0", "C3", IllegalMoveError, "tigers' turn"),
        ("TTXXT/XXXXX/XXXXX/XXXXX/XXXXT t @20 c0", "A1C1", IllegalMoveError, "no goat on B1"),
        (SLIDING, "A2", IllegalMoveError, "all goats are placed"),
        (SLIDING, "C2A2", IllegalMoveError, "goats never jump"),
        ("TXXXT/XXXXX/XXXXX/XXXXX/TXXXT g @15 c5", "C3", IllegalMoveError, "game is over"),
    ],
)
def test_a_refused_move_gives_its_reason_and_changes_nothing(position, move, error, words):
    game = Game(position)
    with pytest.raises(error, match=words):
        game.play(move)
    assert (str(game), game.ply) == (position, 0)


@pytest.mark.parametrize("rules", ["no-repeat", *BOARDS])
def test_undo_retraces_a_game_and_leaves_copies_alone(rules):
    for seed in range(5):
        game = random_game(rules, seed)
        moves, twins = game.moves, [copy.copy(game), copy.deepcopy(game), pickle.loads(pickle.dumps(game))]
        for ply in reversed(range(len(moves))):
            assert game.undo() == moves[ply]
            replayed = Game(rules=game.rules, moves=moves[:ply])
            assert (game.positions, game.legal_moves()) == (replayed.positions, replayed.legal_moves())
        with pytest.raises(IllegalMoveError):
            game.undo()
        for twin in twins:
            assert twin.moves == moves and twin.undo() == moves[-1] == twin.play(moves[-1])


def test_a_batch_needs_one_rule_set():
    assert batch_games([Game(), Game(moves=["C3"])]).ply.tolist() == [0, 1]
    with pytest.raises(InputError, match="same rules"):
        batch_games([Game(), Game(rules="no-repeat")])


def test_reference_openings_reach_their_positions(reference):
    for row in reference("drawn-openings.tsv"):
        assert str(Game(moves=row["moves"].split())) == row["position"]


@pytest.mark.parametrize("rules", BOARDS)
def test_obx_round_trips(rules):
    game = random_game(rules, seed=1)
    for position in game.positions:
        assert parse_position(format_position(position, game.rules), game.rules) == position


@pytest.mark.parametrize("tail", ["t @19 c0", "T  @19\tC0\n", "t c0", "t @19 c0 mB1 #t1", "t @19 c0 - #"])
def test_obx_as_others_write_it(tail):
    assert parse_position(f" tgxxt/XXXXX/XXXXX/XXXXX/TXXXT {tail}") == Game(moves=["B1"]).position


@pytest.mark.parametrize("tail", ["t g1 c0 mB3", "T G1 C0 m", "t g1 c0", "t 1 0", "t @1 c0"])
def test_runs_of_empty_points_may_be_digits(tail):
    assert str(Game(f"GGTGG/tgggg/GGGGT/GG1G1/TGGGG {tail}")) == "GGTGG/TGGGG/GGGGT/GGXGX/TGGGG t @1 c0"
    assert parse_position("T3T/5/5/5/T3T g g20 c0 m") == parse_position(START)
    for wrong in ("T4T/5/5/5/T3T g g20 c0 m", "T3T/5/5/5/T3T g 0", "T3T/5/5/5/T3T g 0 20"):
        with pytest.raises(NotationError):
            parse_position(wrong)


@pytest.mark.parametrize("typed", ["A1×C1", "A1XC1", "a1xc1", "A1 x C1", "A1-C1", "A1 C1", "mA1C1(B1)"])
def test_a_capture_as_people_type_it(typed):
    assert Game(moves=["B1"]).play(typed).name == "A1C1"


@pytest.mark.parametrize("typed", ["A1×", "×C1", "A1×D1", "A1×C1×E1", "A1C1(B2)"])
def test_a_mistyped_capture_is_refused(typed):
    with pytest.raises(NotationError):
        Game(moves=["B1"]).play(typed)


@pytest.mark.parametrize(
    ("old", "new"),
    [(START, ""), ("TXXXT/", ""), ("TXXXT", "XXXXT"), ("@20", "@19"), ("@20 c0", "@14 c6"), (" g", " x")],
)
def test_impossible_obx_is_refused(old, new):
    with pytest.raises(NotationError):
        parse_position(START.replace(old, new, 1))


@settings(max_examples=200, deadline=None, derandomize=True, database=None)
@given(st.integers(0, len(START)), st.integers(0, 3), st.text("TGXtg/@c0129 -#é٣", max_size=3))
def test_damaged_obx_is_refused_or_adds_up(start, length, patch):
    try:
        position = parse_position(START[:start] + patch + START[start + length :])
    except NotationError:
        return
    assert position.tigers.bit_count() == 4
    assert position.goats.bit_count() + position.in_hand + position.captured == 20


def test_the_environment_imports_no_torch():
    code = "import gymnasium, sys; gymnasium.make('baghzero.env:BaghChal-v0'); print('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "False\n"
