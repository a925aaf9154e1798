"""The engine's side of UGI. An engine in any language reads and writes these same lines.

baghzero pit "ugi:python examples/ugi_engine.py" random
"""

import sys

from baghzero.env import Game, Side  # only for the rules

game = Game()
for line in sys.stdin:
    match line.split():
        case ["ugi"]:
            print("id name Greedy\nid author The baghzero authors\nugiok")
        case ["isready"]:
            print("readyok")
        case ["position", *words]:
            start, _, moves = " ".join(words).partition("moves")
            game = Game(start.removeprefix("fen") if words[0] == "fen" else None, moves=moves.split())
        case ["go", *_]:  # it answers at once, so it needs neither the limits nor `stop`
            captures = {move: move.over is not None for move in game.legal_moves()}
            if game.turn == Side.GOAT:
                for move in captures:
                    captures[move] = -sum(reply.over is not None for reply in game.after(move).legal_moves())
            print("bestmove", max(captures, key=captures.get))
        case ["query", "p1turn"]:
            print("response", "true" if game.turn == Side.GOAT else "false")
        case ["query", "gameover"]:
            print("response", "true" if game.outcome else "false")
        case ["query", "result"]:
            results = {Side.GOAT: "p1win", Side.TIGER: "p2win", None: "draw"}
            print("response", results[game.outcome.winner] if game.outcome else "none")
        case ["quit"]:
            break
    sys.stdout.flush()
