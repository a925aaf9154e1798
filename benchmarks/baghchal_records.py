"""Exchange games with PyPI `baghchal` in both directions, comparing every move and position.

Usage: python benchmarks/baghchal_records.py [GAMES]
"""

import contextlib
import random
import sys
from collections import Counter
from typing import Any

from baghzero.arena.records import GameRecord, format_games, parse_games
from baghzero.arena.records.notations import losses
from baghzero.env import Game, parse_position

with contextlib.chdir("."):  # importing the package changes the working folder
    from baghchal.env import Board

WINNERS = {"G": "goat", "B": "tiger", 0: "draw"}


def pick(rng: random.Random, moves: list, jumps: list, style: int) -> Any:
    """Style 0 plays at random. The others decline captures, so that games reach every kind of ending."""
    return rng.choice([move for move in moves if style == 0 or move not in jumps] or moves)


def check_import(count: int) -> Counter[str]:
    """The package plays; one file of all its games must import move for move, and export as it was."""
    rng, boards = random.Random(0), []
    for index in range(count):
        board = Board()
        while not board.is_game_over():
            moves = sorted(board.possible_moves())
            board.move(pick(rng, moves, [move for move in moves if "x" in move], index % 3))
        boards.append(board)
    records = parse_games("\n".join(board.pgn for board in boards))
    for board, record in zip(boards, records, strict=True):
        assert record.game.positions == tuple(map(parse_position, board.fen_history)), board.pgn
        assert record.result == WINNERS[board.winner()], board.pgn
        assert format_games([record], "baghchal").strip() == board.pgn.strip()
    return Counter(record.reason for record in records)


def check_export(count: int) -> Counter[str]:
    """We play; the package must replay each export, except where `convert` warns that it will stop."""
    rng, endings = random.Random(1), Counter[str]()
    for index in range(count):
        game = Game()
        while not game.outcome:
            moves = game.legal_moves()
            game.play(pick(rng, moves, [move for move in moves if move.over is not None], index % 3))
        record, board = GameRecord(game), Board()
        try:
            board.pgn_converter(format_games([record], "baghchal"))
        except Exception as error:  # the package raises nothing narrower
            assert "already over" in str(error) and board.check_draw(), error
            assert losses(record, "baghchal")
            endings["stopped early by the package's own draw rule"] += 1
        else:
            assert len(board.moves) == game.ply and not losses(record, "baghchal")
            assert record.reason == "move-limit" or WINNERS[board.winner()] == record.result
            endings[record.reason] += 1
        assert tuple(map(parse_position, board.fen_history)) == game.positions[: len(board.fen_history)]
    return endings


if __name__ == "__main__":
    games = int(sys.argv[1]) if sys.argv[1:] else 1000
    print("imported:", dict(check_import(games)), flush=True)
    print("exported:", dict(check_export(games)))
