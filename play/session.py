"""A game between people, agents or both, as the browser and the terminal play it."""

import random
import secrets
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, NamedTuple

from ..agents.base import Agent
from ..agents.spec import load_agent
from ..arena.records import GameRecord, format_games
from ..env.board import Move
from ..env.game import Game, Side
from ..env.rules import STANDARD
from ..solver import find_table
from ..support.errors import InputError
from .accuracy import accuracy
from .ladder import Rung, rung_of
from .profiles import PlayedGame, ProfileStore, Result
from .wording import RESIGNATION, explain

_HINT_WITHOUT_TABLE = "minimax:depth=6,ms=2000"
_RATED = "Rated"


class Player(NamedTuple):
    name: str
    spec: str | None = None
    """An AGENT, or None for a person."""


class Owner(NamedTuple):
    store: ProfileStore
    key: str


def choose_side(chosen: Side | None, previous: Side | None, coin: random.Random) -> tuple[Side, str]:
    """The first player's side, and how it was settled: by choice, else by turns, else by a coin."""
    if chosen is not None:
        return chosen, "As chosen"
    if previous is not None:
        return previous.opponent, "Sides swap"
    return coin.choice(list(Side)), "Coin flip"


@dataclass(eq=False)
class Session:
    """Safe to use from several threads. Agents think on a copy of the game, and hold no lock meanwhile."""

    game: Game
    players: dict[Side, Player]
    seed: int
    first_side: Side = Side.GOAT
    sides: str = ""
    """How the person on `first_side` came by it, as `choose_side` says."""
    profile: Owner | None = None
    """That person's."""
    setup: dict[str, Any] = field(default_factory=dict)
    """The request that began it, so that a page can ask for another like it."""
    id: str = field(default_factory=lambda: secrets.token_hex(12))
    revision: int = 0
    reward: str = ""
    """What the result did to the profile."""
    assisted: bool = False
    resigned: Side | None = None
    moved_as: set[str] = field(default_factory=set)
    """The profiles under which people have moved, with "" for a guest."""
    save: Callable[["Session"], str] = lambda _: ""
    """Called after each change. It returns why it failed, if it did."""
    unsaved: str = ""
    lock: threading.RLock = field(default_factory=threading.RLock)
    _agents: dict[str, Agent] = field(default_factory=dict)

    @property
    def people(self) -> list[Side]:
        return [side for side in Side if self.players[side].spec is None]

    @property
    def over(self) -> bool:
        return self.game.outcome is not None or self.resigned is not None

    @property
    def agent_to_move(self) -> bool:
        return not self.over and self.game.turn not in self.people

    @property
    def begun(self) -> bool:
        """Whether a person has moved."""
        return any(position.turn in self.people for position in self.game.positions[:-1])

    @property
    def can_undo(self) -> bool:
        return self.begun and not self.over

    @property
    def resigner(self) -> Side | None:
        """Who would resign: the person who plays an agent, or else the person to move."""
        return self.game.turn if self.game.turn in self.people else next(iter(self.people), None)

    @property
    def record(self) -> GameRecord:
        headers = {str(side).title(): self.players[side].name for side in Side}
        if self.resigned is not None:
            headers |= {"Result": str(self.resigned.opponent), "Reason": RESIGNATION}
        return GameRecord(self.game, headers)

    @property
    def standing(self) -> str:
        """Whether the game is rated, and if not, why."""
        if not self.profile:
            return "Unrated: no profile"
        if not self.profile.store.has(self.profile.key):
            return "Unrated: the profile was deleted"
        if not self._rung:
            return "Unrated: not on the ladder"
        if self.moved_as - {self.profile.key}:
            return "Unrated: the profile changed"
        return "Unrated: undo or hint used" if self.assisted else _RATED

    @property
    def _rung(self) -> Rung | None:
        return rung_of(self.players[self.first_side.opponent].spec) if self.game.rules == STANDARD else None

    def move(self, name: str) -> Move:
        """Play a person's move."""
        with self.lock:
            self._require_persons_turn()
            move = self.game.play(name)
            self.moved_as.add(self.profile.key if self.profile else "")
            self._changed()
            return move

    def reply(self) -> Move | None:
        """Let the agent move. None if it is not its turn, or if the game changed while it thought."""
        with self.lock:
            spec = self.players[self.game.turn].spec
            game, revision = self.game.copy(), self.revision
            if self.over or spec is None:
                return None
        move = self._think(spec, game)
        with self.lock:
            if self.revision != revision:
                return None
            self.game.play(move)
            self._changed()
            return move

    def hint(self) -> Move | None:
        """A good move for the person to move. None if the game changed meanwhile."""
        with self.lock:
            self._require_persons_turn()
            self.assisted = True
            self.unsaved = self.save(self)
            game, revision = self.game.copy(), self.revision
        move = self._think("perfect" if find_table(game.rules) else _HINT_WITHOUT_TABLE, game)
        return move if self.revision == revision else None

    def undo(self) -> None:
        """Take back a person's last move, and any reply to it."""
        with self.lock:
            self._require_unfinished()
            if not self.can_undo:
                raise InputError("You have no move to take back.")
            self.game.undo()
            while self.agent_to_move:
                self.game.undo()
            self.assisted = True
            self._changed()

    def resign(self) -> None:
        with self.lock:
            self._require_unfinished()
            if self.resigner is None:
                raise InputError("Agents do not resign.")
            self.resigned = self.resigner
            self._changed()

    def hand_over(self, person: Player, profile: Owner | None) -> None:
        """Give the first player's seat to someone else, or another name. A finished game stays as it is."""
        with self.lock:
            if self.people and not self.over:
                self.players[self.first_side] = person
                self.profile = profile
                self.unsaved = self.save(self)

    def _think(self, spec: str, game: Game) -> Move:
        # An agent is kept, since training may prune its file, and taken out while a thread uses it.
        agent = self._agents.pop(spec, None) or load_agent(spec, game.rules, self.seed)
        try:
            return agent.decide([game])[0].move
        finally:
            self._agents[spec] = agent

    def _require_unfinished(self) -> None:
        if self.over:
            raise InputError("The game is over. Start a new one.")

    def _require_persons_turn(self) -> None:
        self._require_unfinished()
        if self.agent_to_move:
            raise InputError(f"It is the {self.game.turn}s' turn. Wait for their move.")

    def _changed(self) -> None:
        self.revision += 1
        if self.over:
            self._agents.clear()
        if self.over and self.profile:
            try:
                self.reward = self._enter_result(*self.profile)
            except (InputError, OSError) as error:
                self.reward = f"The result was not saved. {explain(error)}"
        self.unsaved = self.save(self)

    def _enter_result(self, store: ProfileStore, key: str) -> str:
        record = self.record
        side = self.first_side
        results: dict[str, Result] = {str(side): "win", "draw": "draw", str(side.opponent): "loss"}
        share, judge = accuracy(self.game, side)
        rung = self._rung if self.standing == _RATED else None
        played = PlayedGame(
            finished=datetime.now(UTC).replace(microsecond=0),
            side="goat" if side == Side.GOAT else "tiger",
            opponent=self.players[side.opponent].name,
            result=results[record.result],
            rated_against=rung.stored if rung else None,
            accuracy=share,
            judge=judge,
            record=format_games([record]),
        )
        with store.editing(key) as profile:
            rating, climbed = profile.ratings[-1], profile.climbed
            profile.games.append(played)
        news = [] if share is None else [f"Accuracy {share:.0%}."]
        if rung:
            news.append(f"Rating {rating:.0f} to {profile.ratings[-1]:.0f}.")
        if profile.climbed > climbed:
            news.append(f"New rank: {profile.rank}!")
        return " ".join(news)
