"""Write the `sharp` openings. It needs the table of `baghzero solve`.

    python benchmarks/make_sharp_openings.py > arena/data/sharp-openings.tsv

Both sides play random moves that keep the draw. A walk becomes an opening when most of the mover's
quiet moves, those that give away no goat at once, lose the game. No agent takes part in the choice.
"""

import numpy as np

from baghzero.env import Game, Move, Side
from baghzero.solver import open_table

SEED, EACH_SIDE, WALKS_AT_ONCE = 0, 500, 500
PLIES = range(8, 27)
FEWEST_QUIET_MOVES, MOST_THAT_HOLD = 5, 1 / 4


def is_quiet(game: Game, move: Move) -> bool:
    return game.turn == Side.TIGER or all(reply.over is None for reply in game.after(move).legal_moves())


def is_sharp(game: Game, values: dict[Move, int]) -> bool:
    holding = [move for move, value in values.items() if value == 0]
    if any(move.over is not None for move in holding):  # taking a goat is too easy to find
        return False
    quiet = [values[move] for move in values if is_quiet(game, move)]
    return len(quiet) >= FEWEST_QUIET_MOVES and quiet.count(0) <= MOST_THAT_HOLD * len(quiet)


def symmetry_class(game: Game) -> tuple[int, ...]:
    tigers, goats, *counts = game.position

    def image(pieces: int, symmetry: tuple[int, ...]) -> int:
        return sum(1 << target for point, target in enumerate(symmetry) if pieces >> point & 1)

    return min((image(tigers, each), image(goats, each), *counts) for each in game.rules.board.symmetries)


def main() -> None:
    table, random = open_table(), np.random.default_rng(SEED)
    found: dict[Side, dict[tuple[int, ...], Game]] = {side: {} for side in Side}
    while wanted := [side for side in Side if len(found[side]) < EACH_SIDE]:
        walks = [Game() for _ in range(WALKS_AT_ONCE)]
        for ply in range(PLIES.stop):
            going = []
            for game, solved in zip(walks, table.solve_moves([walk.position for walk in walks]), strict=True):
                values = {move: solution.value for move, solution in solved.items()}
                if ply in PLIES and game.turn in wanted and is_sharp(game, values):
                    found[game.turn].setdefault(symmetry_class(game), game)
                    continue
                holding = [move for move, value in values.items() if value == 0]
                game.play(holding[random.integers(len(holding))])
                going.append(game)
            walks = going
    print("position\tmoves")
    for side in Side:
        for game in list(found[side].values())[:EACH_SIDE]:
            print(game, " ".join(map(str, game.moves)), sep="\t")


if __name__ == "__main__":
    main()
