"""The routes under /api, which are for the page alone."""

import random
import secrets
from functools import partial
from typing import Annotated, Literal

from anyio import CapacityLimiter
from anyio.to_thread import run_sync
from fastapi import APIRouter, Body
from pydantic import BaseModel, Field

from ...arena.match.openings import OpeningBook
from ...arena.records import GameRecord, format_games, numbered_games, read_record_text
from ...arena.records.headers import one_line
from ...env.game import Game
from ...env.rules import MAX_MOVE_LIMIT, Rules
from ...support.errors import InputError, MissingError
from ..catalog import Catalog
from ..profiles import Identity, ProfileStore
from ..saved_games import SavedGames
from ..session import SECOND_PLAYER, NamedSide, Session
from ..wording import explain
from . import views
from .assessment import assess
from .guards import MAX_IMPORT_BYTES, MAX_PROFILE_BYTES
from .views import View

MAX_RECORD_FILE_BYTES = 4 << 20
MAX_ANALYSED_PLIES = 8
_NUMBER = "NumberInFile"  # the header of an imported game that follows one which was left out
_search = partial(run_sync, limiter=CapacityLimiter(4))  # on threads of their own, they hold up nothing else

# The fields of a request's body.
Word = Annotated[str, Body(embed=True, max_length=100)]
OptionalWord = Annotated[str | None, Body(embed=True, max_length=100)]
OptionalSide = Annotated[NamedSide | None, Body()]
Plies = Annotated[list[int], Body(min_length=1, max_length=MAX_ANALYSED_PLIES)]
FileText = Annotated[str, Body(max_length=MAX_IMPORT_BYTES)]  # it has no more characters than it had bytes


class Choice(BaseModel, extra="forbid", strict=True):
    """An agent of the catalog, and its depth or simulations."""

    id: Word
    budget: int | None = None


class Source(BaseModel, extra="forbid"):
    """A whole game."""

    rules: Word
    position: OptionalWord = None
    moves: list[Word] = Field([], max_length=MAX_MOVE_LIMIT)
    headers: dict[str, str] = {}
    annotations: dict[int, list[str]] = {}


def add_game_routes(router: APIRouter, catalog: Catalog, saved: SavedGames, chance: random.Random) -> None:
    @router.post("/games")
    def new_game(
        rules: Word,
        opponent: Choice | None = None,
        side: OptionalSide = None,
        previous_side: OptionalSide = None,
        profile: OptionalWord = None,
    ) -> View:
        start = Game(rules=catalog.rules(rules))
        player = catalog.player(opponent.id, opponent.budget, start.rules) if opponent else SECOND_PLAYER
        setup = {"rules": rules, "opponent": opponent, "side": None if side is None else str(side)}
        fields = {"game": start, "store": saved.store, "profile": profile, "setup": setup}
        return game(saved.add(Session.against(player, side, previous_side, chance, **fields)))

    @router.post("/matches")
    def new_match(rules: Word, goat: Choice, tiger: Choice, vary_opening: bool = Body(False)) -> View:
        chosen, seed = catalog.rules(rules), chance.getrandbits(31)
        goats, tigers = (catalog.player(each.id, each.budget, chosen) for each in (goat, tiger))
        opening = OpeningBook(None if vary_opening else "none", chosen, seed)[0]
        start = Game(opening.start, rules=chosen, moves=opening.moves[: chosen.move_limit])
        return game(saved.add(Session(game=start, goat=goats, tiger=tigers, seed=seed, store=saved.store)))

    @router.get("/games/{key}")
    def game(key: str) -> View:
        return views.session_view(saved[key], catalog)

    @router.post("/games/{key}/move")
    def move(key: str, move: Word) -> View:
        saved[key].move(move)
        return game(key)

    @router.post("/games/{key}/profile")
    def hand_over(key: str, profile: OptionalWord = None) -> View:
        saved[key].hand_over(profile)
        return game(key)

    @router.post("/games/{key}/reply")
    async def reply(key: str) -> View:
        await _search(lambda: saved[key].reply())
        return await run_sync(game, key)

    @router.post("/games/{key}/hint")
    async def hint(key: str) -> View:
        advice = await _search(lambda: saved[key].hint())
        return await run_sync(game, key) | {"hint": views.move_view(advice)}

    @router.post("/games/{key}/{action}")
    def act(key: str, action: Literal["undo", "resign", "save"]) -> View:
        getattr(saved[key], action)()
        return game(key)


def add_file_routes(router: APIRouter, catalog: Catalog, saved: SavedGames) -> None:
    start = secrets.token_hex(4)  # tells a page that the server was started again

    def record_of(source: Source) -> GameRecord:
        game = Game(source.position, rules=catalog.rules(source.rules), moves=source.moves)
        headers = {one_line(name): one_line(text) for name, text in source.headers.items()}
        record = GameRecord(game, headers, source.annotations)
        record.check_result()
        return record

    def read(text: str, rules: Rules, notation: str | None = None) -> tuple[dict[int, GameRecord], list[str]]:
        """The games by their numbers, and notes on those that were left out or read under other rules."""
        notes: list[str] = []
        games = dict(numbered_games(text, notation, rules, tell=notes.append))
        return games, [explain(note) for note in notes]

    def text_of(key: str) -> str:
        if (found := catalog.files(".pgn").get(key)) is None:
            raise MissingError("The server no longer has that file of games. Open another.")
        name, path = found
        if path.stat().st_size > MAX_RECORD_FILE_BYTES:
            raise InputError(f"{name} is larger than {MAX_RECORD_FILE_BYTES >> 20} MiB. Split it.")
        return read_record_text(path)

    @router.get("/catalog")
    def offers() -> View:
        return views.catalog_view(catalog) | {"server": start}

    @router.get("/runs/{key}")
    def run(key: str) -> View:
        return views.run_view(key, catalog)

    @router.post("/timeline")
    def timeline(source: Source) -> View:
        return views.timeline_view(record_of(source), catalog)

    @router.post("/records")
    def keep(text: FileText, rules: Word, notation: OptionalWord = None) -> View:
        """Import games, and give them an id by which an address can name them."""
        games, notes = read(text, catalog.rules(rules), notation)
        for place, (number, record) in enumerate(games.items(), 1):
            if place != number:
                record.headers[_NUMBER] = str(number)
        key, warning = saved.add_import(format_games(games.values()))
        return {"id": key, "notes": [*notes, warning] if warning else notes}

    @router.get("/records/{key}")
    def record_file(key: str) -> list[View]:
        """The first game carries the notes on the whole file."""
        games, notes = read(saved.find_import(key) or text_of(key), catalog.default_rules)
        first, *others = (
            views.listed_view(record.headers.pop(_NUMBER, number), record, catalog)
            for number, record in games.items()
        )
        return [first | {"notes": notes}, *others]

    @router.post("/export")
    def export(source: Source, format: Word) -> View:
        return views.export_view(record_of(source), format)

    @router.post("/analysis")
    async def analysis(source: Source, agent: Choice, plies: Plies) -> list[View]:
        def work() -> list[View]:
            game = record_of(source).game
            analyst = catalog.player(agent.id, agent.budget, game.rules, analysing=True)
            return assess(game, plies, str(analyst.spec))

        return await _search(work)


def add_profile_routes(router: APIRouter, store: ProfileStore, saved: SavedGames) -> None:
    @router.post("/restore")
    def restore(text: Annotated[str, Body(embed=True, max_length=MAX_PROFILE_BYTES)]) -> View:
        key, added = store.restore(text)
        return report(key) | {"added": added}

    @router.get("/profiles")
    def everyone() -> View:
        profiles, problems = store.everyone()
        listed = [{"id": key, "name": each.name, "avatar": each.avatar} for key, each in profiles.items()]
        return {"profiles": listed, "problems": problems}

    @router.post("/profiles")
    @router.post("/profiles/{key}")
    def identify(identity: Identity, key: str | None = None) -> View:
        return report(store.identify(identity, key))

    @router.get("/profiles/{key}")
    def report(key: str) -> View:
        return {"id": key, **store.load(key).report()}

    @router.delete("/profiles/{key}")
    def delete(key: str) -> View:
        saved.delete_games_of(key)
        store.delete(key)
        return {}

    @router.get("/profiles/{key}/export")
    def export(key: str) -> View:
        return store.load(key).model_dump(mode="json")
