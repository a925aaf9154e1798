"""Two `baghzero engine`s play on a clock, under a host that knows UGI and nothing of the game.

python benchmarks/engine_match.py [FIRST] [SECOND] [GAMES] [BASE_MS] [INCREMENT_MS]

As cutegames does with a game that it does not know, the host asks the engines whose turn it is and how the
game ended. It fails if a clock runs out, an engine complains, or the two disagree.
"""

import subprocess
import sys
import time
from collections import Counter

PLAYERS = ("p1", "p2")


class Engine:
    def __init__(self, agent: str) -> None:
        self.name = agent
        command = [sys.executable, "-m", "baghzero", "engine", agent]
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        self.ask("ugi", "ugiok")

    def tell(self, command: str) -> None:
        print(command, file=self.process.stdin, flush=True)

    def ask(self, command: str, first_word: str) -> str:
        """The rest of the first line back that begins with `first_word`."""
        self.tell(command)
        for line in self.process.stdout:
            if line.startswith("info string"):
                sys.exit(f"{self.name} complained: {line}")
            if line.split()[:1] == [first_word]:
                return line.removeprefix(first_word).strip()
        sys.exit(f"{self.name} exited.")


def agreed(engines: list[Engine], question: str) -> str:
    answers = {engine.ask(f"query {question}", "response") for engine in engines}
    if len(answers) > 1:
        sys.exit(f"The engines disagree on {question}: {answers}")
    return answers.pop()


def play(engines: list[Engine], base_ms: int, increment_ms: int) -> tuple[str, int, float]:
    """A game's result or "forfeit", its plies, and the least time that a clock showed."""
    for engine in engines:
        engine.tell("uginewgame")
        engine.ask("isready", "readyok")
    clocks = [float(base_ms)] * 2
    least = float(base_ms)
    moves: list[str] = []
    while agreed(engines, "gameover") == "false":
        mover = 0 if agreed(engines, "p1turn") == "true" else 1
        limits = (
            f"{name}time {left:.0f} {name}inc {increment_ms}"
            for name, left in zip(PLAYERS, clocks, strict=True)
        )
        began = time.perf_counter()
        moves.append(engines[mover].ask(f"go {' '.join(limits)}", "bestmove"))
        clocks[mover] -= 1000 * (time.perf_counter() - began)
        least = min(least, clocks[mover])
        if least <= 0:
            return "forfeit", len(moves), least
        clocks[mover] += increment_ms
        for engine in engines:
            engine.tell(f"position startpos moves {' '.join(moves)}")
    return agreed(engines, "result"), len(moves), least


def main(
    first: str = "pretrained",
    second: str = "minimax",
    games: str = "100",
    base: str = "3000",
    increment: str = "150",
) -> None:
    engines = [Engine(first), Engine(second)]
    results: Counter[str] = Counter()
    plies, least = 0, float(base)
    for number in range(int(games)):
        seated = engines[::-1] if number % 2 else engines
        result, length, lowest = play(seated, int(base), int(increment))
        winners = {f"{name}win": f"{engine.name} won" for name, engine in zip(PLAYERS, seated, strict=True)}
        results[winners.get(result, result)] += 1
        plies += length
        print(f"Game {number + 1}: {result} after {length} plies", file=sys.stderr)
        least = min(least, lowest)
    for engine in engines:
        engine.process.communicate("quit\n")
    print(f"{games} games of {plies} plies at {base} ms + {increment}: {dict(results)}")
    print(f"The lowest clock showed {least:.0f} ms.")
    if results["forfeit"] or results["none"] or any(engine.process.returncode for engine in engines):
        sys.exit("FAILED")


if __name__ == "__main__":
    main(*sys.argv[1:])
