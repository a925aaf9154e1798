"""A game between people, agents or both, as the browser and the terminal play it."""

import random
import secrets
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, Field, PlainSerializer

from ..agents.base import Agent
from ..agents.spec import load_agent
from ..arena.records import GameRecord, format_games
from ..env.board import Move
from ..env.game import Game, Side
from ..env.rules import STANDARD
from ..solver import find_table
from ..support.errors import InputError
from .accuracy import judge_moves
from .ladder import Rung, rung_of
from .profiles import PlayedGame, ProfileStore, Result
from .wording import RESIGNATION, explain

_HINT_WITHOUT_TABLE = "minimax:depth=6,ms=2000"
_RATED = "Rated"
_NOT_SAVED = "The result was not saved."

NamedSide = Annotated[Side, BeforeValidator(Side.named), PlainSerializer(Side.__str__)]


@dataclass(frozen=True)
class Player:
    name: str
    spec: str | None = None
    """An AGENT, or None for a person."""


SECOND_PLAYER = Player("Second player")


class Session(BaseModel, extra="forbid", arbitrary_types_allowed=True):
    """A game and its players. The fields that are not excluded make up a saved game.

    It is safe to use from several threads. Agents think on a copy of the game, and hold no lock meanwhile.
    """

    version: Literal[1] = 1
    goat: Player
    tiger: Player
    seed: int
    first_side: NamedSide = Side.GOAT
    sides: str = ""
    """How the person on `first_side` came by it."""
    profile: str | None = None
    """The id of that person's profile."""
    setup: dict[str, Any] = {}
    """The request that began it, so that a page can ask for another like it."""
    revision: int = 0
    reward: str = ""
    """What the result did to the profile."""
    assisted: bool = False
    resigned: NamedSide | None = None
    moved_as: set[str] = set()
    """The profiles under which people have moved, with "" for a guest."""

    game: Game = Field(exclude=True)
    store: ProfileStore = Field(exclude=True)
    id: str = Field(default_factory=lambda: secrets.token_hex(12), exclude=True)
    write: Callable[["Session"], str] = Field(default=lambda _: "", exclude=True)
    """Called after each change. It returns why it failed, if it did, which becomes `unsaved`."""
    unsaved: str = Field(default="", exclude=True)
    lock: AbstractContextManager[Any] = Field(default_factory=threading.RLock, exclude=True)
    _agents: dict[str, Agent] = {}

    @staticmethod
    def against(
        opponent: Player, side: Side | None, previous: Side | None, chance: random.Random, **fields: Any
    ) -> "Session":
        """A person's game. Their side is the one chosen, or else not the `previous`, or else a coin's."""
        if side is not None:
            how = "As chosen"
        elif previous is not None:
            side, how = previous.opponent, "Sides swap"
        else:
            side, how = chance.choice(list(Side)), "Coin flip"
        fields |= {str(side): Player(""), str(side.opponent): opponent}
        session = Session(seed=chance.getrandbits(31), first_side=side, sides=how, **fields)
        session.hand_over(session.profile)
        return session

    @property
    def players(self) -> dict[Side, Player]:
        return {Side.GOAT: self.goat, Side.TIGER: self.tiger}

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
    def resigner(self) -> Side | None:
        """Who would resign: the person who plays an agent, or else the person to move."""
        return self.game.turn if self.game.turn in self.people else next(iter(self.people), None)

    @property
    def result_unsaved(self) -> bool:
        return self.reward.startswith(_NOT_SAVED)

    @property
    def record(self) -> GameRecord:
        headers = {"Goat": self.goat.name, "Tiger": self.tiger.name}
        if self.resigned is not None:
            headers |= {"Result": str(self.resigned.opponent), "Reason": RESIGNATION}
        return GameRecord(self.game, headers)

    @property
    def standing(self) -> str:
        """Whether the game is rated, and if not, why."""
        if not self.profile:
            return "Unrated: no profile"
        if self.profile not in self.store.files():
            return "Unrated: the profile was deleted"
        if not self._rung:
            return "Unrated: not on the ladder"
        if self.moved_as - {self.profile}:
            return "Unrated: the profile changed"
        return "Unrated: undo or hint used" if self.assisted else _RATED

    @property
    def _rung(self) -> Rung | None:
        return rung_of(self.players[self.first_side.opponent].spec) if self.game.rules == STANDARD else None

    def hand_over(self, key: str | None) -> None:
        """Make it the game of the profile `key`, or else a guest's. A finished game stays whose it was."""
        with self.lock:
            if self.people and not self.over:
                known = self.store.everyone()[0].get(key or "")
                guest = "First player" if len(self.people) == 2 else "You"
                setattr(self, str(self.first_side), Player(known.name if known else guest))
                self.profile = key if known else None
                self.save()

    def move(self, name: str) -> None:
        """Play a person's move."""
        with self.lock:
            self._require_persons_turn()
            self.game.play(name)
            self.moved_as.add(self.profile or "")
            self._changed()

    def reply(self) -> None:
        """Let the agent move, unless it is not its turn or the game changes while it thinks."""
        with self.lock:
            spec = self.players[self.game.turn].spec
            game, revision = self.game.copy(), self.revision
            if self.over or spec is None:
                return
        move = self._think(spec, game)
        with self.lock:
            if self.revision == revision:
                self.game.play(move)
                self._changed()

    def hint(self) -> Move:
        """A good move for the person to move."""
        with self.lock:
            self._require_persons_turn()
            self.assisted = True
            self.save()
            game = self.game.copy()
        return self._think("perfect" if find_table(game.rules) else _HINT_WITHOUT_TABLE, game)

    def undo(self) -> None:
        """Take back a person's last move, and any reply to it."""
        with self.lock:
            self._require_unfinished()
            if not self.begun:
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

    def save(self) -> None:
        """Write the game, and enter its result in the profile unless it is there already."""
        with self.lock:
            if self.result_unsaved and self.profile:
                try:
                    self.reward = self._enter_result(self.profile)
                except (InputError, OSError) as error:
                    self.reward = f"{_NOT_SAVED} {explain(error)}"
            self.unsaved = self.write(self)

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
            self.reward = _NOT_SAVED if self.profile else ""
        self.save()

    def _enter_result(self, key: str) -> str:
        side = self.first_side
        results: dict[str, Result] = {str(side): "win", "draw": "draw", str(side.opponent): "loss"}
        sound, judge = judge_moves(self.game, side)
        rung = self._rung if self.standing == _RATED else None
        played = PlayedGame(
            finished=datetime.now(UTC).replace(microsecond=0),
            side="goat" if side == Side.GOAT else "tiger",
            opponent=self.players[side.opponent].name,
            result=results[self.record.result],
            rated_against=rung.stored if rung else None,
            accuracy=sum(sound) / len(sound) if sound else None,
            judged=len(sound),
            judge=judge,
            record=format_games([self.record]),
        )
        before, after = self.store.add_game(key, played)
        news = [f"Accuracy {played.accuracy:.0%} ({sum(sound)} of {len(sound)} judged)."] if sound else []
        if rung:
            news.append(f"Rating {before.ratings[-1]:.0f} to {after.ratings[-1]:.0f}.")
        if after.climbed > before.climbed:
            news.append(f"New rank: {after.rank}!")
        return " ".join(news)
