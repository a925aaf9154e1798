"""A round robin or a gauntlet, which plays only the games that its database lacks."""

import hashlib
import logging
import re
import zlib
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import combinations, groupby
from pathlib import Path
from typing import NamedTuple

from ...agents.base import AgentLike
from ...agents.outside.python_host import fresh_hosts
from ...agents.spec import resolve_rules
from ...env.game import Side
from ...env.rules import Rules
from ...execution.executor import Executor, run_units
from ...support.errors import InputError
from ..match.batch import BATCH_GAMES, MatchBatch, play_batch
from ..match.entrant import Entrant
from ..match.openings import OpeningBook
from ..match.playing import BOTH_SIDES, count_rounds
from ..match.result import format_played
from .database import GameKey, ResultStore, open_store
from .entrants import enter, gather_entrants
from .standings import Pairing, Standings

DATABASE = "results.sqlite"
MAX_TOURNAMENT_GAMES = 2_000_000
_log = logging.getLogger(__name__)


class _Batch(NamedTuple):
    first: Entrant
    second: Entrant
    openings: tuple[int, ...]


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
    anchored = enter(anchor, entrants, move_time) if anchor is not None else None
    if anchored and anchored.identity not in {entrant.identity for entrant in entrants}:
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

    with open_store(folder / DATABASE, rules, {"openings": book.fingerprint, "seed": seed}) as store:
        for entrant in entrants:
            if entrant.spec.is_outside and store.enter_changeable(entrant.identity, not reuse) and not reuse:
                _log.warning("%s may have changed, so it plays again. --reuse keeps its games.", entrant.name)
        batches = [batch for a, b in pairs for batch in _missing(store, entrants[a], entrants[b], rounds)]
        done = reused = total - sum(len(batch.openings) for batch in batches) * len(BOTH_SIDES)
        executor = executor or Executor()
        units = (_unit(batch, rules, book, seed) for batch in batches)
        # A finished batch never waits behind a slower one, where a crash would lose it.
        for index, played in run_units(executor, play_batch, units, ahead=2, in_order=False):
            store.add(list(zip(_keys(batches[index]), played, strict=True)))
            done += len(played)
            if on_progress:
                on_progress(done, total)

        pairings = []
        recorded = _recorded_games(record)
        for tiger, goat in [ordered for a, b in pairs for ordered in ((a, b), (b, a))]:
            played = list(store.games(entrants[tiger].identity, entrants[goat].identity, rounds).values())
            pairings.append(Pairing.of(tiger, goat, played))
            if record:
                names = entrants[tiger].name, entrants[goat].name
                _record_missing(record, [format_played(game, *names, seed) for game in played], recorded)
    identities = [entrant.identity for entrant in entrants]
    anchor_number = identities.index(anchored.identity) if anchored else 0
    return Standings(entrants, pairings, anchor_number, rules, book.name, seed, total - reused, move_time)


def _recorded_games(record: Path | None) -> Counter[bytes]:
    """How often a record file holds each game."""
    content = Path(record).read_bytes() if record and Path(record).is_file() else b""
    return Counter(_digest(game) for game in re.split(rb'(?=\[Format ")', content))


def _digest(game: bytes) -> bytes:
    """Of a record's players, seed, start and moves, which every version of the format spells alike."""
    kept = re.sub(rb"(?m)^\[(?!(?:Goat|Tiger|Seed|Rules|Position) ).*", b"", game)
    return hashlib.sha256(b" ".join(kept.split())).digest()


def _record_missing(record: Path, games: list[str], recorded: Counter[bytes]) -> None:
    """Append the games that `recorded` lacks. Each one in it stands for one game, and is then used up."""
    with open(record, "a", encoding="utf-8") as file:
        for game in games:
            if recorded[digest := _digest(game.encode())]:
                recorded[digest] -= 1
            else:
                file.write(game + "\n")


def _pairs(agents: int, challengers: int | None) -> list[tuple[int, int]]:
    pairs = [(a, b) for a, b in combinations(range(agents), 2) if challengers is None or a < challengers <= b]
    if not pairs:
        need = "After its first argument, a gauntlet needs one" if challengers else "A tournament needs two"
        raise InputError(f"{need} or more different agents. Add one, such as minimax:depth=4.")
    return pairs


def _missing(store: ResultStore, one: Entrant, other: Entrant, rounds: int) -> Iterator[_Batch]:
    """Batches depend on neither the agents' order nor the other entrants, so resuming changes no game."""
    first, second = sorted((one, other), key=lambda entrant: entrant.identity)
    stored = store.games(first.identity, second.identity, rounds)
    numbers = (number for number in range(rounds) if number not in stored)
    for _, part in groupby(numbers, key=lambda number: number // (BATCH_GAMES // len(BOTH_SIDES))):
        yield _Batch(first, second, tuple(part))


def _keys(batch: _Batch) -> Iterator[GameKey]:
    first, second = batch.first.identity, batch.second.identity
    for number in batch.openings:
        for side in BOTH_SIDES:
            yield GameKey(first, second, number) if side == Side.TIGER else GameKey(second, first, number)


def _unit(batch: _Batch, rules: Rules, book: OpeningBook, seed: int) -> MatchBatch:
    first, second, numbers = batch
    seeds = (seed, numbers[0], *(zlib.crc32(entrant.identity.encode()) for entrant in (first, second)))
    openings = tuple(book[number] for number in numbers)
    return MatchBatch(first.portable, second.portable, rules, openings, BOTH_SIDES, seeds)
