"""The routes under /api, which are for the page alone."""

import random
import secrets

from anyio import CapacityLimiter
from anyio.to_thread import run_sync
from fastapi import APIRouter

from ...arena.match.openings import OpeningBook
from ...arena.records import GameRecord, format_games, parse_games, read_record_text
from ...arena.records.headers import one_line
from ...env.game import Game, Side
from ...env.rules import Rules
from ...support.errors import InputError, MissingError
from ..catalog import Catalog
from ..profiles import Identity, ProfileStore
from ..runs import find_runs
from ..saved_games import SavedGames
from ..session import Owner, Player, Session, choose_side
from .assessment import assess
from .messages import Analysis, Attempt, Choice, Export, Import, NewGame, NewMatch, Seat, Source, Text
from .views import (
    Reading,
    View,
    catalog_view,
    export_view,
    move_view,
    records_view,
    run_view,
    session_view,
    source_view,
    study_view,
)

MAX_RECORD_FILE_BYTES = 4 << 20


def catalog_routes(catalog: Catalog) -> APIRouter:
    router = APIRouter()
    start = secrets.token_hex(4)  # tells a page that the server was started again

    @router.get("/catalog")
    def offers() -> View:
        return catalog_view(catalog) | {"server": start}

    @router.get("/runs/{key}")
    def run(key: str) -> View:
        if (found := find_runs(catalog.agents()).get(key)) is None:
            raise MissingError("That run is no longer in the runs folder.")
        return run_view(found, catalog)

    return router


def game_routes(
    catalog: Catalog, store: ProfileStore, sessions: SavedGames, thinkers: CapacityLimiter, seed: int | None
) -> APIRouter:
    router = APIRouter()
    chance = random.Random(seed)

    def agent(choice: Choice, rules: Rules) -> Player:
        return catalog.player(choice.id, choice.budget, rules)

    def person(key: str | None, two_people: bool) -> tuple[Player, Owner | None]:
        if key and (known := store.everyone()[0].get(key)):
            return Player(known.name), Owner(store, key)
        return Player("First player" if two_people else "You"), None

    @router.post("/games")
    def new_game(request: NewGame) -> View:
        rules = catalog.rules(request.rules)
        chosen, previous = (
            Side[name.upper()] if name else None for name in (request.side, request.previous_side)
        )
        side, how = choose_side(chosen, previous, chance)
        opponent = agent(request.opponent, rules) if request.opponent else Player("Second player")
        first, owner = person(request.profile, two_people=not request.opponent)
        players = {side: first, side.opponent: opponent}
        setup = request.model_dump(include={"rules", "opponent", "side"})
        session = Session(Game(rules=rules), players, chance.getrandbits(31), side, how, owner, setup)
        return session_view(sessions.add(session), catalog)

    @router.post("/matches")
    def new_match(request: NewMatch) -> View:
        rules = catalog.rules(request.rules)
        match_seed = chance.getrandbits(31)
        players = {Side.GOAT: agent(request.goat, rules), Side.TIGER: agent(request.tiger, rules)}
        opening = OpeningBook(None if request.vary_opening else "none", rules, match_seed)[0]
        game = Game(opening.start, rules=rules)
        for move in opening.moves:
            if not game.outcome:  # a short move limit can end it
                game.play(move)
        return session_view(sessions.add(Session(game, players, match_seed)), catalog)

    @router.get("/games/{key}")
    def game(key: str) -> View:
        return session_view(sessions[key], catalog)

    @router.post("/games/{key}/move")
    def move(key: str, request: Attempt) -> View:
        sessions[key].move(request.move)
        return game(key)

    @router.post("/games/{key}/undo")
    def undo(key: str) -> View:
        sessions[key].undo()
        return game(key)

    @router.post("/games/{key}/resign")
    def resign(key: str) -> View:
        sessions[key].resign()
        return game(key)

    @router.post("/games/{key}/profile")
    def hand_over(key: str, request: Seat) -> View:
        session = sessions[key]
        session.hand_over(*person(request.profile, two_people=len(session.people) == 2))
        return game(key)

    @router.post("/games/{key}/reply")
    async def reply(key: str) -> View:
        await run_sync(lambda: sessions[key].reply(), limiter=thinkers)
        return await run_sync(game, key)

    @router.post("/games/{key}/hint")
    async def hint(key: str) -> View:
        advice = await run_sync(lambda: sessions[key].hint(), limiter=thinkers)
        return await run_sync(game, key) | {"hint": advice and move_view(advice)}

    return router


def record_routes(catalog: Catalog, saved: SavedGames, thinkers: CapacityLimiter) -> APIRouter:
    router = APIRouter()

    def record_of(source: Source) -> GameRecord:
        game = Game(source.position, rules=catalog.rules(source.rules), moves=source.moves)
        headers = {one_line(name): one_line(text) for name, text in source.headers.items()}
        record = GameRecord(game, headers, source.annotations)
        record.check_result()
        return record

    def read(key: str) -> Reading:
        if text := saved.find_import(key):
            return Reading.of(text, catalog.default_rules)
        if (found := catalog.records().get(key)) is None:
            raise MissingError("The server no longer has that file of games. Open another.")
        name, path = found
        if path.stat().st_size > MAX_RECORD_FILE_BYTES:
            raise InputError(f"{name} is larger than {MAX_RECORD_FILE_BYTES >> 20} MiB. Split it.")
        return Reading.of(read_record_text(path), catalog.default_rules)

    @router.post("/timeline")
    def timeline(source: Source) -> View:
        return study_view(record_of(source), catalog)

    @router.post("/records")
    def keep(request: Import) -> View:
        """Import games, and give them an id by which an address can name them."""
        reading = Reading.of(request.text, catalog.rules(request.rules), request.notation)
        key, warning = saved.add_import(format_games(reading.games.values()))
        return {"id": key, "notes": [*reading.notes, warning] if warning else reading.notes}

    @router.get("/records/{key}")
    def record_file(key: str) -> list[View]:
        return records_view(read(key), catalog)

    @router.post("/export")
    def export(request: Export) -> View:
        return export_view(record_of(request.source), request.format)

    @router.post("/analysis")
    async def analysis(request: Analysis) -> list[View]:
        def work() -> list[View]:
            game = record_of(request.source).game
            analyst = catalog.player(request.agent.id, request.agent.budget, game.rules)
            return assess(game, request.plies, str(analyst.spec))

        return await run_sync(work, limiter=thinkers)

    return router


def profile_routes(catalog: Catalog, store: ProfileStore, saved: SavedGames) -> APIRouter:
    router = APIRouter()

    @router.post("/restore")
    def restore(export: Text) -> View:
        key, added = store.restore(export.text)
        return report(key) | {"added": added}

    @router.get("/profiles")
    def everyone() -> View:
        profiles, problems = store.everyone()
        listed = [{"id": key, "name": each.name, "avatar": each.avatar} for key, each in profiles.items()]
        return {"profiles": listed, "problems": problems}

    @router.post("/profiles")
    def create(identity: Identity) -> View:
        return report(store.create(identity))

    @router.get("/profiles/{key}")
    def report(key: str) -> View:
        return {"id": key, **store.load(key).report()}

    @router.post("/profiles/{key}")
    def rename(key: str, identity: Identity) -> View:
        store.rename(key, identity)
        return report(key)

    @router.delete("/profiles/{key}")
    def delete(key: str) -> View:
        saved.delete_games_of(key)
        store.delete(key)
        return {}

    @router.get("/profiles/{key}/export")
    def export(key: str) -> View:
        return store.load(key).model_dump(mode="json")

    @router.get("/profiles/{key}/games/{number}")
    def played(key: str, number: int) -> View:
        games = store.load(key).games
        if not 0 <= number < len(games):
            raise MissingError(f"This profile has no game {number}.")
        return source_view(parse_games(games[number].record)[0], catalog)

    return router
