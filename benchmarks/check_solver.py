"""Check the solver's table, the perfect agent and the exploit search. Run `baghzero solve` first.

python benchmarks/check_solver.py [counts labels consistency speed games exploit]
python benchmarks/check_solver.py --rules aadu-puli    # consistency, the check that needs no outside answers
"""

import csv
import math
import sys
import time
from collections import Counter
from importlib.resources import files

import numpy as np

from baghzero.agents import load_agent
from baghzero.arena.grading.exploit import find_exploit
from baghzero.arena.match.playing import play_match
from baghzero.env import Game, Rules, Side, Termination, load_rules, parse_position
from baghzero.env.batches import expand
from baghzero.env.kernels import CAPTURED, TURN
from baghzero.env.rules import STANDARD
from baghzero.execution.workers import open_executor
from baghzero.solver import Table, open_table
from baghzero.solver.layout import build_layout, row_subsets
from baghzero.solver.table import VALUE_NAMES

# From two independent solvers. By captures: wins, draws and losses with the goats to move, then the tigers.
SLIDING_COUNTS = (
    (30_609, 2_812, 60, 146, 9_468, 23_867),
    (252_381, 80_706, 88, 6_452, 197_537, 129_186),
    (882_523, 1_199_231, 23_941, 465_721, 1_353_969, 286_005),
    (1_315_111, 6_226_358, 1_928_496, 6_260_219, 2_918_104, 291_642),
    (913_153, 8_045_787, 23_229_230, 30_469_634, 1_569_409, 149_127),
)
OPPONENTS = ("random", "mcts:sims=50", "minimax:depth=2", "minimax:depth=4", "minimax:depth=6")


def counts() -> bool:
    """Probe every sliding position once for each symmetry class."""
    table, layout, subsets = open_table(), build_layout(STANDARD), row_subsets(STANDARD, 0)
    images = 1 << np.array(STANDARD.board.symmetries)
    filled = (~subsets[:, None] >> np.arange(layout.axes) & 1).astype(float)
    captured = STANDARD.board.goats - filled.sum(axis=1).astype(int)
    found = np.zeros((5, 2, 3), int)
    for tigers, points in zip(layout.leaders, layout.axis_points, strict=True):
        fixing = images[images[:, points].sum(axis=1) == images[0, points].sum()]
        goats = (filled @ fixing[:, points].T).astype(int)
        first = goats[:, 0] == goats.min(axis=1)
        for turn in Side:
            rows = np.stack(
                np.broadcast_arrays(tigers, goats[first, 0], 0, captured[first], int(turn)), axis=1
            )
            np.add.at(found, (captured[first], turn, 1 - table.values(rows)), 1)
    matching = int((found.reshape(5, 6) == SLIDING_COUNTS).sum())
    print(f"{matching} of 30 sliding counts match; {found.sum():,} positions")
    return matching == 30


def labels() -> bool:
    table, wrong = open_table(), 0
    first_moves = Counter(VALUE_NAMES[value] for value in table.move_values(STANDARD.start).values())
    print(f"First moves: {dict(first_moves)}")
    for name in ("solved-positions", "critical-positions", "drawn-openings"):
        package = "baghzero.arena.match" if name == "drawn-openings" else "baghzero.arena.grading"
        text = (files(package) / "data" / f"{name}.tsv").read_text()
        rows = list(csv.DictReader(text.splitlines(), delimiter="\t"))
        positions, right = [parse_position(row["position"]) for row in rows], 0
        for row, value, moves in zip(
            rows, table.values(positions), table.solve_moves(positions), strict=True
        ):
            optimal = {move.name for move, solution in moves.items() if solution.value == value}
            listed = set(row["optimal_moves"].split()) if "optimal_moves" in row else optimal
            right += VALUE_NAMES[value] == row.get("value", "draw") and optimal == listed
        print(f"{name}: {right:,} of {len(rows):,} match")
        wrong += len(rows) - right
    return first_moves == {"draw": 21} and not wrong


def random_positions(rules: Rules, count: int, in_hand: int, chance: np.random.Generator) -> np.ndarray:
    """Any captures and any arrangement. In placement only the tigers' turn is stored, so it is theirs."""
    board = rules.board
    placed = board.goats - in_hand
    last_tiger = len(board.tiger_starts) - 1
    captured = chance.integers(min(placed, rules.captures_to_win - 1), size=count, endpoint=True)
    pieces = np.cumsum(chance.permuted(np.tile(1 << np.arange(board.points), (count, 1)), axis=1), axis=1)
    tigers = pieces[:, last_tiger]
    goats = pieces[np.arange(count), last_tiger + placed - captured] - tigers
    turn = np.ones(count, int) if in_hand else chance.integers(2, size=count)
    return np.stack([tigers, goats, np.full(count, in_hand), captured, turn], axis=1)


def minimax(table: Table, rows: np.ndarray, depth: int) -> np.ndarray:
    if depth == 0:
        return table.values(rows)
    children = expand(table.rules, rows)
    won = (rows[:, CAPTURED] == table.rules.captures_to_win) & (rows[:, TURN] == Side.TIGER)
    values = np.where(won, 1, -1)
    np.maximum.at(values, children.parents, -minimax(table, children.positions, depth - 1))
    return values


def consistency(rules: Rules = STANDARD) -> bool:
    """A million stored values against a two-ply minimax of those below them, evenly over the layers."""
    table = open_table(rules=rules)
    board = rules.board
    chance = np.random.default_rng(0)
    checked = Counter()
    wrong = 0
    for in_hand in range(board.goats + 1):
        rows = random_positions(rules, math.ceil(10**6 / (board.goats + 1)), in_hand, chance)
        images = (1 << np.array(board.symmetries)) @ (rows[:, 0] >> np.arange(board.points)[:, None] & 1)
        for part in np.array_split(rows[np.argsort(images.max(axis=0))], 10):  # neighbours share blocks
            stored = minimax(table, part, 0)
            wrong += int((stored != minimax(table, part, 2)).sum())
            checked.update(VALUE_NAMES[value] for value in stored.tolist())
    print(f"{wrong} of {checked.total():,} random positions disagree: {dict(checked)}")
    return not wrong


def speed() -> bool:
    chance = np.random.default_rng(1)
    rows = np.concatenate([random_positions(STANDARD, 2000, in_hand, chance) for in_hand in range(21)])
    table = open_table()
    table.solve_moves(rows[::100])
    for name, call, count in (
        ("values, in a batch", lambda: table.values(rows), len(rows)),
        ("values, one at a time", lambda: [table.values([row]) for row in rows[::40]], len(rows[::40])),
        ("all tiger moves, one at a time", lambda: list(map(table.move_values, rows[::40])), len(rows[::40])),
    ):
        start = time.process_time()
        call()
        print(f"{name}: {1e6 * (time.process_time() - start) / count:,.0f} microseconds of CPU a position")
    return True


def games() -> bool:
    """1,000 games: 200 against each opponent, half of them from the start."""
    table, tally = open_table(), Counter()
    with open_executor() as executor:
        for seed, opponent in enumerate(OPPONENTS):
            for openings in ("drawn", "none"):
                match = play_match(
                    "perfect", opponent, games=100, seed=seed, openings=openings, executor=executor
                )
                for played in match.played:
                    own = [
                        p
                        for p in played.game.positions[played.opening_plies :]
                        if p.turn == played.first_side
                    ]
                    stood_won = (table.values(own) == 1).any()
                    tally[{0: "lost", 0.5: "drawn", 1: "won"}[played.score]] += 1
                    if stood_won and played.score < 1:
                        tally["cut off" if played.reason == Termination.MOVE_LIMIT else "let slip"] += 1
    print(
        "perfect:",
        ", ".join(f"{tally[key]} {key}" for key in ("won", "drawn", "lost", "let slip", "cut off")),
    )
    return not tally["lost"] and not tally["let slip"]


def exploit() -> bool:
    spec, wins = "minimax:depth=2", 0
    for side in Side:
        found = find_exploit(spec, side)
        if found.game:
            agent, game, line = load_agent(spec), Game(), found.game.moves
            while not game.outcome:
                game.play(agent.decide([game])[0].move if game.turn == side else line[game.ply])
            wins += game.outcome.winner == side.opponent
            print(f"{spec} as {side}: lost after ply {found.plies}; replayed, the {game.outcome.winner}s win")
    return wins == 2


CHECKS = {check.__name__: check for check in (counts, labels, consistency, speed, games, exploit)}

if __name__ == "__main__":
    if len(sys.argv) == 3 and sys.argv[1] == "--rules":
        sys.exit(0 if consistency(load_rules(sys.argv[2])) else "Failed: consistency")
    if not set(sys.argv[1:]) <= set(CHECKS):
        sys.exit(__doc__)
    failed = [name for name in sys.argv[1:] or CHECKS if not CHECKS[name]()]
    sys.exit(f"Failed: {', '.join(failed)}" if failed else 0)
