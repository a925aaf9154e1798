"""The same game as in the browser, typed."""

import random
from collections.abc import Callable
from pathlib import Path

from ..agents.spec import agent_identity, load_agent, parse_spec, resolve_rules
from ..arena.records import format_games
from ..env.game import Game, Side
from ..env.render import render_text
from ..support.errors import InputError
from .catalog import BUILT_IN
from .ladder import LADDER
from .profiles import Identity, ProfileStore
from .session import SECOND_PLAYER, Player, Session
from .wording import ending_of

_HELP = "Type a move (C3 places a goat, A1B1 steps or jumps), or: moves, hint, undo, resign, quit."


def play(
    agent: str,
    rules: str | None,
    side: Side | None,
    seed: int | None,
    profile: str | None,
    store: ProfileStore,
    record: Path | None,
) -> None:
    """Play games until the person has had enough, or the input ends."""
    two_people = agent.strip().lower() == "human"
    game_rules = resolve_rules([] if two_people else [agent], rules)
    if not two_people:
        load_agent(agent, game_rules)  # so that a bad one is refused before the first move
    if record:
        record.open("a").close()
    opponent = SECOND_PLAYER if two_people else _player(agent)
    if profile is not None:
        profile = store.key_of(profile) or store.identify(Identity(name=profile))

    print(_HELP)
    chance = random.Random(seed)
    previous = None
    while True:
        game = Game(rules=game_rules)
        session = Session.against(opponent, side, previous, chance, game=game, store=store, profile=profile)
        print(f"\n{session.sides}. Goats: {session.goat.name}. Tigers: {session.tiger.name}.")
        if record and record.is_file():
            session.write = _rewriter(record)
        _play_game(session)
        if record and not record.is_file():  # a pipe cannot be rewritten
            _rewriter(record)(session)
        if not session.over or not _agrees("Play again?"):
            return
        if session.begun:
            previous = session.first_side


def _player(agent: str) -> Player:
    """An agent of the ladder goes by its name in the browser, however it was spelled."""
    kind = parse_spec(agent).kind
    for rung in LADDER:
        if rung.kind == kind and agent_identity(rung.spec) == agent_identity(agent):
            return BUILT_IN[kind].player(rung.budget)
    return Player(agent, agent)


def _rewriter(path: Path) -> Callable[[Session], str]:
    """Keeps a game at the end of the file after every move, since a closed terminal may give no warning."""
    start = end = -1  # where the game lies in the file

    def write(session: Session) -> str:
        nonlocal start, end
        with path.open("a", encoding="utf-8") as file:
            if path.stat().st_size == end:  # nobody else has appended since
                file.truncate(start)
            start = path.stat().st_size
            if session.game.ply:
                file.write(format_games([session.record]) + "\n")
        end = path.stat().st_size
        return ""

    return write


def _play_game(session: Session) -> None:
    shown = None
    while (ending := ending_of(session.record)) is None:
        game = session.game
        if session.agent_to_move:
            session.reply()
            print(f"{session.players[game.turn.opponent].name} plays {game.moves[-1]}.")
            continue
        if shown != session.revision:
            shown = session.revision
            print(f"\n{render_text(game)}")
        text = _ask(f"{str(game.turn).title()}s> ")
        if text.lower() in ("quit", "exit", "q"):
            return
        try:
            _obey(session, text)
        except InputError as error:
            print(error)
    if session.game.outcome:
        print(f"\n{render_text(session.game)}")
    print(f"{ending.headline}. {ending.reason} {session.reward}".strip())
    while session.result_unsaved and _agrees("Try again?"):
        session.save()
        print(session.reward or "Saved.")


def _obey(session: Session, text: str) -> None:
    match text.lower():
        case "" | "help" | "?":
            print(_HELP)
        case "moves":
            print(*session.game.legal_moves())
        case "hint":
            print(f"Try {session.hint()}.")
        case "undo":
            session.undo()
        case "resign":
            session.resign()
        case _:
            session.move(text)


def _agrees(question: str) -> bool:
    return _ask(f"{question} [y/N] ").lower() in ("y", "yes")


def _ask(prompt: str) -> str:
    try:
        return input(prompt).strip()
    except EOFError:
        print()
        return "quit"
