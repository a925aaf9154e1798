"""A round robin or a gauntlet, which plays only the games that its database lacks."""

import logging
import zlib
from collections.abc import Callable, Iterator, Sequence
from itertools import combinations, groupby
from pathlib import Path

from ...agents.base import AgentLike
from ...agents.outside.python_host import fresh_hosts
from ...agents.spec import resolve_rules
from ...env.rules import Rules
from ...execution.executor import Executor, run_units
from ...support.errors import InputError
from ..match.batch import BATCH_GAMES, BOTH_SIDES, MatchBatch, play_batch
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

_Batch = tuple[Entrant, Entrant, list[int]]
"""Two agents, and the numbers of the openings that they play."""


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
    identities = [entrant.identity for entrant in entrants]
    if anchored.identity not in identities:
        entrants.append(anchored)
    anchor_number = [*identities, anchored.identity].index(anchored.identity)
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
    with open_store(folder / DATABASE, rules, {"openings": book.fingerprint, "seed": seed}) as store:
        for entrant in entrants:
            if entrant.spec.is_outside and store.enter_changeable(entrant, not reuse) and not reuse:
                _log.warning("%s may have changed, so it plays again. --reuse keeps its games.", entrant.name)
        batches = [batch for a, b in pairs for batch in _missing(store, entrants[a], entrants[b], rounds)]
        new_games = sum(len(numbers) for _, _, numbers in batches) * len(BOTH_SIDES)
        done = total - new_games
        units = (_unit(batch, executor, rules, book, seed) for batch in batches)
        # A finished batch never waits behind a slower one, where a crash would lose it.
        for index, played in run_units(executor, play_batch, units, ahead=2, in_order=False):
            first, second, numbers = batches[index]
            store.add(first, second, zip(sorted(numbers * len(BOTH_SIDES)), played, strict=True))
            done += len(played)
            if on_progress:
                on_progress(done, total)

        standings = Standings(entrants, anchor_number, rules, book.name, seed, new_games, move_time)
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


def _missing(store: ResultStore, one: Entrant, other: Entrant, rounds: int) -> Iterator[_Batch]:
    """Batches depend on neither the agents' order nor the other entrants, so resuming changes no game."""
    first, second = sorted((one, other), key=lambda entrant: entrant.identity)
    stored = store.games(first, second, rounds)
    numbers = (number for number in range(rounds) if number not in stored)
    for _, part in groupby(numbers, key=lambda number: number // (BATCH_GAMES // len(BOTH_SIDES))):
        yield first, second, list(part)


def _unit(batch: _Batch, executor: Executor, rules: Rules, book: OpeningBook, seed: int) -> MatchBatch:
    first, second, numbers = batch
    seeds = (seed, numbers[0], *(zlib.crc32(entrant.identity.encode()) for entrant in (first, second)))
    openings = tuple(book[number] for number in numbers)
    return MatchBatch(first.sent_to(executor), second.sent_to(executor), rules, openings, BOTH_SIDES, seeds)
