import json
import random
import shutil
import tempfile
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from filelock import FileLock
from places import DATA
from small_games import OBLONG, SQUARE, brute_force, small_table

from baghzero.env import Game, InputError, Position, load_rules, parse_position
from baghzero.env.batches import expand
from baghzero.env.rules import STANDARD
from baghzero.solver import build, cubes, find_table, open_table
from baghzero.solver.folders import table_folder
from baghzero.solver.layout import build_layout, goats_of
from baghzero.solver.storage import layer_path
from baghzero.solver.table import VALUE_NAMES

needs_table = pytest.mark.skipif(not find_table(), reason="needs the table from `baghzero solve`")


@pytest.fixture
def folder(tmp_path):
    """A copy of a whole table, free to damage."""
    return copy_of(small_table(SQUARE).folder, tmp_path / "tåble: copy")


def copy_of(folder, home):
    return shutil.copytree(folder, Path(home, folder.name))


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.suffix != ".lock"}


@pytest.mark.parametrize("rules", [SQUARE, OBLONG], ids=["square", "oblong"])
def test_every_value_of_a_small_game_matches_brute_force(rules):
    positions, values, _ = brute_force(rules)
    assert set(values) == {-1, 0, 1}
    assert small_table(rules).values(positions).tolist() == values.tolist()


@pytest.mark.parametrize("rules", [SQUARE, OBLONG], ids=["square", "oblong"])
def test_moves_and_sliding_distances_match_brute_force(rules):
    positions, values, plies = brute_force(rules)
    solved = small_table(rules).solve_moves(positions)
    for position, value, distance, moves in zip(positions, values, plies, solved, strict=True):
        assert bool(moves) == (distance != 0)
        if moves:
            assert max(move.value for move in moves.values()) == value
        if moves and value and position.in_hand == 0:
            best = [move.plies for move in moves.values() if move.value == value]
            assert (min(best) if value > 0 else max(best)) == distance


def test_cubes_follow_the_rules_on_the_full_board():
    """Small games have too few axes to reach every path, so try one step on 21, from random values."""
    layout, chance = build_layout(STANDARD), np.random.default_rng(0)
    plans = cubes.plan_tiger_moves(STANDARD)
    # Sparse, so that an OR of a dozen moves still tells; and alike for every class, to save memory.
    after = np.bitwise_and.reduce(chance.integers(0, 2**64, (4, 2, 1 << 15), np.uint64))
    layer = np.broadcast_to(after, (len(plans), *after.shape))
    images = np.array(STANDARD.board.symmetries)

    def bit(cube, subset):
        return int(cube[subset >> 6]) >> (subset & 63) & 1

    def subset_of(tigers, goats):
        turned = [
            (1 << images[:, [p for p in range(25) if bits >> p & 1]]).sum(1) for bits in (tigers, goats)
        ]
        tigers, goats = (int(bits[turned[0].argmax()]) for bits in turned)
        free = [point for point in range(25) if not tigers >> point & 1]
        return sum(1 << axis for axis, point in enumerate(free) if not goats >> point & 1)

    for tiger_class in chance.choice(len(plans), 12).tolist():
        moved = cubes.new_cubes(21)
        cubes.move_tigers(21, plans[tiger_class], layer, 1, moved[1], cubes.new_scratch(21))
        for subset in chance.integers(1 << 21, size=25).tolist():
            goats = goats_of(STANDARD.tables, layout, tiger_class, subset)
            children = expand(STANDARD, np.array([[layout.leaders[tiger_class], goats, 1, 0, 1]]))
            expected = any(bit(after[1], subset_of(*row[:2])) for row in children.positions.tolist())
            assert bit(moved[1], subset) == expected


def test_a_solve_stopped_at_any_layer_resumes_to_the_same_bytes(tmp_path):
    for stop in (1, 2, 5):

        def interrupt(done, total, stop=stop):
            if done > stop:
                raise KeyboardInterrupt

        folder = table_folder(tmp_path / str(stop), SQUARE)
        with pytest.raises(KeyboardInterrupt):
            build.solve(folder, rules=SQUARE, progress=interrupt)
        with pytest.raises(InputError, match=f"(?s)partial.*{stop} of 7.*baghzero solve"):
            open_table(folder)
        (folder / f".{'0' * 32}.partial").write_bytes(b"left by a kill")
        assert build.solve(folder, rules=SQUARE, threads=3) == list(range(stop, 7))
        assert contents(folder) == contents(small_table(SQUARE).folder)


def test_damage_never_gives_a_wrong_value_and_is_repaired(folder):
    positions, values, _ = brute_force(SQUARE)
    whole, chance, refused = contents(folder), random.Random(0), 0
    for trial in range(24):
        name = sorted(whole)[trial % len(whole)]
        data = bytearray(whole[name])
        data[chance.randrange(len(data))] ^= 1 << chance.randrange(8)
        damaged = copy_of(folder, tempfile.mkdtemp(dir=folder.parent))
        (damaged / name).write_bytes(data)
        try:
            assert (open_table(damaged).values(positions) == values).all()  # a gzip header has idle bits
        except InputError as error:
            assert "damaged" in str(error) and "baghzero solve" in str(error)
            refused += 1
        build.solve(damaged, rules=SQUARE)
        assert contents(damaged) == whole
    assert refused > 16


@pytest.mark.parametrize("harm", [Path.unlink, lambda path: path.write_bytes(b"")])
def test_only_a_lost_layer_is_rebuilt(folder, harm):
    harm(layer_path(folder, 3))
    with pytest.raises(InputError, match="damaged.*in-hand-03.bin"):
        open_table(folder)
    assert build.solve(folder, rules=SQUARE) == [3]
    assert build.solve(folder, rules=SQUARE) == []


def test_a_table_of_format_1_still_opens():
    positions, values, _ = brute_force(OBLONG)
    assert (open_table(DATA / "table-v1").values(positions) == values).all()


def test_a_newer_or_other_table_is_neither_read_nor_overwritten(folder):
    misplaced = shutil.copytree(folder, table_folder(folder.parent, OBLONG))
    for attempt in (open_table, build.solve):
        with pytest.raises(InputError, match="other rules"):
            attempt(misplaced.parent, rules=OBLONG)
    manifest = folder / "table.json"
    manifest.write_text(json.dumps({**json.loads(manifest.read_text()), "version": 2}))
    for attempt in (lambda: open_table(folder), lambda: build.solve(folder, rules=SQUARE)):
        with pytest.raises(InputError, match="version 2"):
            attempt()


def test_a_foreign_file_is_not_overwritten(tmp_path):
    (tmp_path / "table.json").write_text('{"mine": 1}')
    with pytest.raises(InputError, match="not part of"):
        build.solve(tmp_path)
    assert (tmp_path / "table.json").read_text() == '{"mine": 1}'


def test_two_solves_cannot_share_a_folder(tmp_path):
    with FileLock(tmp_path / "solve.lock"), pytest.raises(InputError, match="Another solve"):
        build.solve(tmp_path)


@pytest.mark.parametrize(("memory", "disk", "short"), [(1e9, 1e12, "memory"), (1e12, 1e8, "disk")])
def test_room_is_checked_before_the_solve(cli, tmp_path, monkeypatch, memory, disk, short):
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(available=memory))
    monkeypatch.setattr("baghzero.support.machine.memory_limit", lambda: 1e12)
    monkeypatch.setattr("shutil.disk_usage", lambda _: SimpleNamespace(free=disk))
    result = cli("solve", "--table", tmp_path)
    assert result.status == 2 and f"GB of {short}" in result.err
    assert contents(tmp_path) == {}


@pytest.mark.parametrize(
    "wrong",
    [
        [Position(3, 1, 5, 0, 0)],
        [Position(3, 0, 7, -1, 0)],
        [Position(3 << 9, 0, 6, 0, 0)],
        [(3, 0, 6, 0, 2)],
        ["x"],
    ],
)
def test_impossible_positions_are_refused(wrong):
    with pytest.raises(InputError):
        small_table(SQUARE).values(wrong)


def test_empty_batches():
    assert small_table(SQUARE).values([]).tolist() == small_table(SQUARE).solve_moves([]) == []


def test_commands_say_how_to_build_a_missing_table(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("BAGHZERO_TABLE", str(tmp_path))
    (positions := tmp_path / "positions").write_text(str(Game()))
    assert find_table() is None
    for command in (
        ("probe", "--positions", positions),
        ("move", "perfect", "--positions", positions),
        ("exploit", "random"),
        ("grade", "random", "--fresh", 8),
        ("grade", "random", "--games", 2),
    ):
        result = cli(*command)
        assert (result.status, result.out) == (2, "")
        assert "missing" in result.err and "baghzero solve" in result.err and "minutes" in result.err


@pytest.mark.parametrize("rules", ["no-repeat", "aadu-puli:repetition=forbidden"])
def test_rules_that_forbid_repeats_are_refused(cli, rules):
    assert find_table(load_rules(rules)) is None
    for command in (("solve",), ("probe", "--positions", "-"), ("grade", "random"), ("exploit", "random")):
        result = cli(*command, "--rules", rules)
        assert result.status == 2 and "forbidden" in result.err


def test_probe_prints_a_value_for_each_line(cli, tmp_path, monkeypatch):
    monkeypatch.setattr("baghzero.env.load_rules", lambda _: SQUARE)
    positions, values, _ = brute_force(SQUARE)
    games = [Game(position, rules=SQUARE) for position in positions[::199]]
    assert any(game.outcome for game in games)
    (path := tmp_path / "positions").write_text("\n".join(map(str, games)))
    command = ("probe", "--positions", path, "--table", small_table(SQUARE).folder)
    expected = [VALUE_NAMES[value] for value in values[::199]]
    assert cli(*command).out.split() == expected
    reports = json.loads(cli(*command, "--moves", "--json").out)["positions"]
    assert [report["value"] for report in reports] == expected
    assert [list(report["moves"]) for report in reports] == [list(map(str, g.legal_moves())) for g in games]


@needs_table
def test_the_full_table_agrees_with_an_independent_solver(reference):
    table = open_table()
    assert list(table.move_values(STANDARD.start).values()) == [0] * 21
    solved = reference("solved-positions.tsv")
    values = table.values([parse_position(row["position"]) for row in solved])
    assert [VALUE_NAMES[value] for value in values] == [row["value"] for row in solved]
    for row in reference("critical-positions.tsv")[::10]:
        moves = table.move_values(parse_position(row["position"]))
        keeping = {str(move) for move, value in moves.items() if VALUE_NAMES[value] == row["value"]}
        assert keeping == set(row["optimal_moves"].split())
