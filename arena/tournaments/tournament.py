"""A round robin or a gauntlet, which plays only the games that its database lacks."""

import logging
import zlib
from collections.abc import Callable, Sequence
from functools import partial
from itertools import combinations, groupby, starmap
from operator import call
from pathlib import Path

from ...agents.base import AgentLike
from ...agents.outside.python_host import fresh_hosts
from ...agents.spec import resolve_rules
from ...env.rules import Rules
from ...execution.executor import Executor, run_units
from ...support.errors import InputError
from ..match.batch import BATCH_GAMES, BOTH_SIDES, PlayedGame, play_batch
from ..match.entrant import Entrant
from ..match.openings import OpeningBook
from ..match.playing import count_rounds
from ..match.recording import RecordFile
from .database import ResultStore, open_store
from .entrants import enter, gather_entrants
from .standings import Standings

DATABASE = "results.sqlite"
MAX_TOURNAMENT_GAMES = 2_000_000
_log = logging.getLogger(__name__)


@fresh_hosts()
def play_tournament(
    agents: Sequence[AgentLike],
    folder: str | Path,
    *,
    games: int = 20,
    gauntlet: bool = False,
    every: int = 1,
    anchor: AgentLike | None = None,
    rules: Rules | str | None = None,
    seed: int = 0,
    openings: str | Path | None = None,
    executor: Executor | None = None,
    record: Path | None = None,
    on_progress: Callable[[int, int], None] | None = None,
    move_time: int | None = None,
    reuse: bool = False,
) -> Standings:
    """Play `games` games in each pairing of AGENTs, glob patterns and run folders, and rate them.

    In a `gauntlet`, the agents of the first argument play all the others. `anchor` is rated 0, and enters
    if it is not among them; the default is the first agent. The games are kept in `folder`. Those of
    Python agents and engines are played again each time, unless `reuse` vouches that these are unchanged.
    """
    rounds = count_rounds(games, len(BOTH_SIDES))
    entrants = gather_entrants(agents, every, move_time)
    anchored = entrants[0] if anchor is None else enter(anchor, entrants, move_time)
    if anchored not in entrants:
        entrants.append(anchored)
    challengers = len(gather_entrants(agents[:1], every, move_time)) if gauntlet else None
    pairs = _pairs(len(entrants), challengers)
    total = len(pairs) * games
    if total > MAX_TOURNAMENT_GAMES:
        raise InputError(
            f"That makes {total:,} games, and {MAX_TOURNAMENT_GAMES:,} is the most. Lower --games."
        )
    rules = resolve_rules([entrant.spec for entrant in entrants], rules)
    book = OpeningBook(openings, rules, seed)
    folder = Path(folder)
    if folder.is_file():
        raise InputError(f"{folder} is a file. Give --out a folder.")
    folder.mkdir(parents=True, exist_ok=True)

    executor = executor or Executor()

    def unit(pair: list[Entrant], numbers: list[int]) -> Callable[[], list[PlayedGame]]:
        seeds = (seed, numbers[0], *(zlib.crc32(entrant.identity.encode()) for entrant in pair))
        sent = [entrant.sent_to(executor) for entrant in pair]
        return partial(play_batch, sent, rules, [book[number] for number in numbers], BOTH_SIDES, seeds)

    with open_store(folder / DATABASE, rules, {"openings": book.fingerprint, "seed": seed}) as store:
        for entrant in entrants:
            if entrant.spec.is_outside and store.enter_changeable(entrant, not reuse) and not reuse:
                _log.warning("%s may have changed, so it plays again. --reuse keeps its games.", entrant.name)
        batches = [batch for a, b in pairs for batch in _missing(store, [entrants[a], entrants[b]], rounds)]
        new_games = sum(len(numbers) for _, numbers in batches) * len(BOTH_SIDES)
        done = total - new_games
        # A finished batch never waits behind a slower one, where a crash would lose it.
        for index, played in run_units(executor, call, starmap(unit, batches), ahead=2, in_order=False):
            (first, second), numbers = batches[index]
            store.add(first, second, zip(sorted(numbers * len(BOTH_SIDES)), played, strict=True))
            done += len(played)
            if on_progress:
                on_progress(done, total)

        standings = Standings(
            entrants, entrants.index(anchored), rules, book.name, seed, new_games, move_time
        )
        record_file = RecordFile(record, seed) if record else None
        for tiger, goat in [ordered for a, b in pairs for ordered in ((a, b), (b, a))]:
            played = list(store.games(entrants[tiger], entrants[goat], rounds).values())
            standings.add_pairing(tiger, goat, played)
            if record_file:
                record_file.add(played, entrants[tiger].name, entrants[goat].name)
    return standings


def _pairs(agents: int, challengers: int | None) -> list[tuple[int, int]]:
    pairs = [(a, b) for a, b in combinations(range(agents), 2) if challengers is None or a < challengers <= b]
    if not pairs:
        need = "After its first argument, a gauntlet needs one" if challengers else "A tournament needs two"
        raise InputError(f"{need} or more different agents. Add one, such as minimax:depth=4.")
    return pairs


def _missing(store: ResultStore, pair: list[Entrant], rounds: int) -> list[tuple[list[Entrant], list[int]]]:
    """The batches that a pairing lacks, each as its agents and the numbers of its openings.

    They depend on neither the agents' order nor the other entrants, so resuming changes no game.
    """
    pair = sorted(pair, key=lambda entrant: entrant.identity)
    numbers = sorted(set(range(rounds)) - set(store.games(pair[0], pair[1], rounds)))
    return [(pair, list(part)) for _, part in groupby(numbers, lambda number: 2 * number // BATCH_GAMES)]
