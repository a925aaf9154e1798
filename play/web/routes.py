"""The page's API. Other programs use it too, so a route never changes and its answer only gains keys."""

import random
import threading
from collections import OrderedDict

from anyio import CapacityLimiter
from anyio.to_thread import run_sync
from fastapi import APIRouter

from ...arena.match.openings import OpeningBook
from ...arena.records import GameRecord, format_games, parse_games, read_games
from ...arena.records.headers import one_line
from ...env.game import Game, Side
from ...env.rules import Rules
from ...support.errors import InputError, MissingError
from ..catalog import Catalog
from ..limits import MOST_GAMES, MOST_RECORD_FILE_BYTES
from ..profiles import Identity, ProfileStore
from ..session import Owner, Player, Session, choose_side
from .assessment import assess
from .messages import Analysis, Attempt, Choice, Export, Import, NewGame, NewMatch, Source, Variation
from .views import View, catalog_view, move_view, records_view, session_view, source_view, timeline_view


class Sessions:
    """The games in memory. The one left alone longest makes room."""

    def __init__(self) -> None:
        self._sessions: OrderedDict[str, Session] = OrderedDict()
        self._lock = threading.Lock()

    def add(self, session: Session) -> Session:
        with self._lock:
            self._sessions[session.id] = session
            if len(self._sessions) > MOST_GAMES:
                self._sessions.popitem(last=False)
        return session

    def __getitem__(self, key: str) -> Session:
        with self._lock:
            if key not in self._sessions:
                raise MissingError("The server no longer has this game. Start a new one.")
            self._sessions.move_to_end(key)
            return self._sessions[key]


def game_routes(
    catalog: Catalog, store: ProfileStore, thinkers: CapacityLimiter, seed: int | None
) -> APIRouter:
    router = APIRouter()
    sessions = Sessions()
    chance = random.Random(seed)

    def agent(choice: Choice, rules: Rules) -> Player:
        return catalog.player(choice.id, choice.budget, rules)

    @router.get("/catalog")
    def offers() -> View:
        return catalog_view(catalog)

    @router.post("/games")
    def new_game(request: NewGame) -> View:
        rules = catalog.rules(request.rules)
        chosen, previous = (
            Side[name.upper()] if name else None for name in (request.side, request.previous_side)
        )
        side, how = choose_side(chosen, previous, chance)
        opponent = agent(request.opponent, rules) if request.opponent else Player("Second player")
        known = store.everyone()[0].get(request.profile) if request.profile else None
        person = Player(known.name if known else "You" if request.opponent else "First player")
        session = Session(
            Game(rules=rules),
            {side: person, side.opponent: opponent},
            chance.getrandbits(31),
            side,
            f"{how}: {'you have' if request.opponent else f'{person.name} has'} the {side}s.",
            Owner(store, request.profile) if known and request.profile else None,
        )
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

    @router.post("/games/{key}/reply")
    async def reply(key: str) -> View:
        await run_sync(sessions[key].reply, limiter=thinkers)
        return await run_sync(game, key)

    @router.post("/games/{key}/hint")
    async def hint(key: str) -> View:
        advice = await run_sync(sessions[key].hint, limiter=thinkers)
        return await run_sync(game, key) | {"hint": advice and move_view(advice)}

    return router


def record_routes(catalog: Catalog, thinkers: CapacityLimiter) -> APIRouter:
    router = APIRouter()

    def record_of(source: Source) -> GameRecord:
        game = Game(source.position, rules=catalog.rules(source.rules), moves=source.moves)
        record = GameRecord(game, {one_line(name): one_line(text) for name, text in source.headers.items()})
        record.check_result()
        return record

    @router.post("/timeline")
    def timeline(source: Source) -> View:
        return timeline_view(record_of(source), catalog)

    @router.post("/variation")
    def variation(request: Variation) -> View:
        return timeline_view(GameRecord(record_of(request.source).game.after(request.move)), catalog)

    @router.post("/import")
    def import_text(request: Import) -> list[View]:
        return records_view(parse_games(request.text, rules=catalog.rules(request.rules)), catalog)

    @router.get("/records/{key}")
    def record_file(key: str) -> list[View]:
        if (found := catalog.records().get(key)) is None:
            raise MissingError("That file is no longer in the runs folder.")
        name, path = found
        if path.stat().st_size > MOST_RECORD_FILE_BYTES:
            raise InputError(f"{name} is larger than {MOST_RECORD_FILE_BYTES >> 20} MiB. Split it.")
        return records_view(read_games(path, rules=catalog.default_rules), catalog)

    @router.post("/export")
    def export(request: Export) -> View:
        return {"text": format_games([record_of(request.source)], request.format)}

    @router.post("/analysis")
    async def analysis(request: Analysis) -> list[View]:
        def work() -> list[View]:
            game = record_of(request.source).game
            analyst = catalog.player(request.agent.id, request.agent.budget, game.rules)
            return assess(game, request.plies, str(analyst.spec))

        return await run_sync(work, limiter=thinkers)

    return router


def profile_routes(catalog: Catalog, store: ProfileStore) -> APIRouter:
    router = APIRouter(prefix="/profiles")

    @router.get("")
    def everyone() -> View:
        profiles, problems = store.everyone()
        listed = [{"id": key, "name": each.name, "avatar": each.avatar} for key, each in profiles.items()]
        return {"profiles": listed, "problems": problems}

    @router.post("")
    def create(identity: Identity) -> View:
        return report(store.create(identity))

    @router.get("/{key}")
    def report(key: str) -> View:
        return {"id": key, **store.load(key).report()}

    @router.post("/{key}")
    def rename(key: str, identity: Identity) -> View:
        store.rename(key, identity)
        return report(key)

    @router.delete("/{key}")
    def delete(key: str) -> View:
        store.delete(key)
        return {}

    @router.get("/{key}/export")
    def export(key: str) -> View:
        return store.load(key).model_dump(mode="json")

    @router.get("/{key}/games/{number}")
    def played(key: str, number: int) -> View:
        games = store.load(key).games
        if not 0 <= number < len(games):
            raise MissingError(f"This profile has no game {number}.")
        return source_view(parse_games(games[number].record)[0], catalog)

    return router
