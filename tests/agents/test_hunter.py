"""What sets `hunter` apart from `perfect`. That both keep the result is in test_perfect.py."""

from types import SimpleNamespace

import pytest
from small_games import SQUARE, small_table
from square_game import games_where, truth

from baghzero.agents.checkpoint import checksum_of, load_checkpoint
from baghzero.agents.hunter import GUIDE, GUIDE_SEARCH, HunterAgent, load_guide, outlooks
from baghzero.agents.perfect import PerfectAgent
from baghzero.env import Game
from baghzero.env.rules import STANDARD
from baghzero.solver import Solution

# As released: a drawn position, the trap, and the guide's value after it. The next best is 0.07 or more
# behind. In the first six, the guide would choose otherwise if it did not search.
TRAPS = [
    ("GGGXX/XGXXT/XXTXX/GTXTX/GXGGX g @10 c2", "C2", 0.155),
    ("GGGGG/GGGGG/XGTGG/TTGGG/GXTGG g @0 c1", "B3A3", 0.246),
    ("GGTTX/GGXGG/GGGXG/XGGXT/GGGTG g @0 c4", "C3D3", 0.201),
    ("GGGGG/GXTGG/GTXXT/GGGXG/GGGTG t @3 c0", "C2C3", 0.133),
    ("GXGGG/GTXGG/GXTXG/GTXTX/GGGXG t @6 c0", "D4D3", 0.362),
    ("GGGGG/TGGTX/XTXGG/GGGTG/GGGGG t @0 c2", "D2C3", -0.103),
    ("XTTXG/GTXGG/GXXGG/GXXGX/GGGGT g @5 c2", "C3", -0.018),
    ("XGGTG/GTXXT/GGXTG/GGGGG/GGGGG g @0 c3", "C4C3", 0.088),
    ("GXTGG/GXXGG/GXTXG/GGTXT/GGGGX t @6 c0", "C3B3", 0.101),
    ("GGGGG/GGGTG/TGTXG/GXGTG/GGGGG t @0 c1", "D4B4", -0.165),
]


def table_that_draws(is_drawing):
    """Stands in for the big table. All other moves lose."""

    def solutions(game):
        return {move: Solution(0 if is_drawing(game, move) else -1, None) for move in game.legal_moves()}

    return SimpleNamespace(rules=STANDARD, solve_moves=lambda positions: map(solutions, map(Game, positions)))


def test_its_guide_is_as_released():
    assert checksum_of(load_checkpoint(GUIDE).weights) == "848c2be3"
    guide = load_guide(STANDARD)
    assert guide.settings.model_dump().items() >= GUIDE_SEARCH.items()
    values = outlooks(guide, [Game(position, moves=[trap]) for position, trap, _ in TRAPS])
    assert values == pytest.approx([value for _, _, value in TRAPS], abs=0.003)


def test_it_sets_the_traps_that_it_was_released_with(reference):
    drawing = {row["position"]: row["optimal_moves"].split() for row in reference("critical-positions.tsv")}
    hunter = HunterAgent(table=table_that_draws(lambda game, move: move.name in drawing[str(game)]))
    games = [Game(position) for position, _, _ in TRAPS]
    traps = [trap for _, trap, _ in TRAPS]
    assert [decision.move.name for decision in hunter.decide(games)] == traps
    assert [hunter.decide([game])[0].move.name for game in games] == traps


def test_the_seed_varies_only_the_first_four_plies():
    def moves(game, seed):
        hunter = HunterAgent(seed=seed, table=table_that_draws(lambda game, move: True))
        return [decision.move for decision in hunter.decide([game.copy() for _ in range(6)])]

    line = ["C1", "A1A2", "A1", "A5B5", "C5"]
    for plies in (0, 3):
        game = Game(moves=line[:plies])
        assert moves(game, 1) == moves(game, 1) != moves(game, 2)
    for plies in (4, 5):
        game = Game(moves=line[:plies])
        assert len({*moves(game, 1), *moves(game, 2)}) == 1


def test_in_a_draw_it_repeats_as_little_as_it_can():
    hunter = HunterAgent(SQUARE, table=small_table(SQUARE))
    perfect = PerfectAgent(SQUARE, table=small_table(SQUARE))
    mattered = 0
    for game in games_where(lambda position, value: value == 0 and position.in_hand == 0, 20):
        while not game.outcome and game.ply < 40:
            drawn = [each for each in map(game.after, game.legal_moves()) if truth()[each.position][0] == 0]
            repeats = {each.moves[-1]: game.positions.count(each.position) for each in drawn}
            assert repeats[game.play(hunter.decide([game])[0].move)] == min(repeats.values())
            mattered += len(set(repeats.values())) > 1
            if not game.outcome:
                game.play(perfect.decide([game])[0].move)
    assert mattered > 10
