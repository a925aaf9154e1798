"""The same game as in the browser, typed."""

import random
from pathlib import Path

from ..agents.spec import agent_identity, load_agent, parse_spec, resolve_rules
from ..arena.records import format_games
from ..env.game import Game, Side
from ..env.render import render_text
from ..support.errors import InputError
from .catalog import rung_player
from .ladder import LADDER
from .profiles import Identity, ProfileStore, checked_name
from .session import Owner, Player, Session, choose_side
from .wording import ending_of

SECOND_PERSON = "human"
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
    two_people = agent.strip().lower() == SECOND_PERSON
    game_rules = resolve_rules([] if two_people else [agent], rules)
    if not two_people:
        load_agent(agent, game_rules)  # so that a bad one is refused before the first move
    if record:
        record.open("a").close()
    opponent = Player("Second player") if two_people else _player(agent)
    owner = None
    person = Player("First player" if two_people else "You")
    if profile is not None:
        key = store.key_of(profile) or store.create(Identity(name=checked_name(profile)))
        owner = Owner(store, key)
        person = Player(store.load(key).name)

    print(_HELP)
    chance = random.Random(seed)
    previous = None
    while True:
        mine, how = choose_side(side, previous, chance)
        players = {mine: person, mine.opponent: opponent}
        session = Session(Game(rules=game_rules), players, chance.getrandbits(31), mine, profile=owner)
        print(f"\n{how}. Goats: {players[Side.GOAT].name}. Tigers: {players[Side.TIGER].name}.")
        if record:
            _play_and_record(session, record)
        else:
            _play_game(session)
        if not session.over or _ask("Play again? [y/N] ").lower() not in ("y", "yes"):
            return
        if session.begun:
            previous = mine


def _player(agent: str) -> Player:
    """An agent of the ladder goes by its name in the browser, however it was spelled."""
    kind = parse_spec(agent).kind
    for rung in LADDER:
        if rung.kind == kind and agent_identity(rung.spec) == agent_identity(agent):
            return rung_player(rung)
    return Player(agent, agent)


def _play_and_record(session: Session, path: Path) -> None:
    """Keep the game at the end of the file after every move, since a closed terminal may give no warning."""
    start = end = -1  # where the game lies in the file

    def save(_: Session) -> str:
        nonlocal start, end
        with path.open("a", encoding="utf-8") as file:
            if path.stat().st_size == end:  # nobody else has appended since
                file.truncate(start)
            start = path.stat().st_size
            if session.game.ply:
                file.write(format_games([session.record]) + "\n")
        end = path.stat().st_size
        return ""

    if path.is_file():
        session.save = save
        _play_game(session)
    else:  # a pipe cannot be rewritten
        _play_game(session)
        save(session)


def _play_game(session: Session) -> None:
    shown = None
    while (ending := ending_of(session.record)) is None:
        game = session.game
        if session.agent_to_move:
            print(f"{session.players[game.turn].name} plays {session.reply()}.")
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


def _ask(prompt: str) -> str:
    try:
        return input(prompt).strip()
    except EOFError:
        print()
        return "quit"
