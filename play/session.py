"""A game between people, agents or both, as the browser and the terminal play it."""

import random
import secrets
import threading
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import NamedTuple

from ..agents.base import Agent
from ..agents.spec import load_agent
from ..arena.records import GameRecord, format_games
from ..env.board import Move
from ..env.game import Game, Side, Termination
from ..env.rules import STANDARD
from ..solver import find_table
from ..support.errors import InputError
from .accuracy import accuracy
from .ladder import Rung, rung_of
from .profiles import PlayedGame, ProfileStore, Result

_HINT_WITHOUT_TABLE = "minimax:depth=6,ms=2000"
_RESIGNATION = "resignation"


class Player(NamedTuple):
    name: str
    spec: str | None = None
    """An AGENT, or None for a person."""


class Owner(NamedTuple):
    store: ProfileStore
    key: str


class Ending(NamedTuple):
    headline: str
    reason: str


def ending_of(record: GameRecord) -> Ending | None:
    """How the game ended, in plain words."""
    if record.result == "*":
        return None
    headline = "A draw" if record.result == "draw" else f"{record.result.title()}s win"
    rules = record.game.rules
    loser = "goat" if record.result == "tiger" else "tiger"
    goats = f"{rules.captures_to_win} goat{'s' * (rules.captures_to_win > 1)}"
    reasons: dict[str, str] = {
        Termination.CAPTURES: f"The tigers have captured {goats}.",
        Termination.TIGERS_BLOCKED: "The tigers are trapped: none has a legal move.",
        Termination.GOATS_BLOCKED: "It is the goats' turn, and none has a legal move.",
        Termination.REPETITION: "The same position has come up three times.",
        Termination.MOVE_LIMIT: f"Nobody had won after {rules.move_limit} plies, the move limit.",
        _RESIGNATION: f"The {loser}s resigned.",
        "": "The record does not say why.",
    }
    return Ending(headline, reasons.get(record.reason, f"The record says: {record.reason}"))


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
    """How the person on `first_side` came by it."""
    profile: Owner | None = None
    """That person's."""
    id: str = field(default_factory=lambda: secrets.token_hex(12))
    lock: threading.RLock = field(default_factory=threading.RLock)
    revision: int = 0
    reward: str = ""
    """What the result did to the profile."""
    _agents: dict[str, Agent] = field(default_factory=dict)
    _assisted: bool = False
    _resigned: Side | None = None

    @property
    def people(self) -> list[Side]:
        return [side for side in Side if self.players[side].spec is None]

    @property
    def over(self) -> bool:
        return self.game.outcome is not None or self._resigned is not None

    @property
    def agent_to_move(self) -> bool:
        return not self.over and self.game.turn not in self.people

    @property
    def can_undo(self) -> bool:
        return not self.over and any(position.turn in self.people for position in self.game.positions[:-1])

    @property
    def record(self) -> GameRecord:
        headers = {str(side).title(): self.players[side].name for side in Side}
        if self._resigned is not None:
            headers |= {"Result": str(self._resigned.opponent), "Reason": _RESIGNATION}
        return GameRecord(self.game, headers)

    @property
    def standing(self) -> str:
        """Whether the game is rated, and if not, why."""
        if not self.profile:
            return "Unrated: no profile"
        if not self._rung:
            return "Unrated: not on the ladder"
        return "Unrated: undo or hint used" if self._assisted else "Rated"

    @property
    def _rung(self) -> Rung | None:
        return rung_of(self.players[self.first_side.opponent].spec) if self.game.rules == STANDARD else None

    def move(self, name: str) -> Move:
        """Play a person's move."""
        with self.lock:
            self._require_persons_turn()
            move = self.game.play(name)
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
            self._assisted = True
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
            self._assisted = True
            self._changed()

    def resign(self) -> None:
        """Give up for the person who plays an agent, or else for the person to move."""
        with self.lock:
            self._require_unfinished()
            if not self.people:
                raise InputError("Agents do not resign.")
            self._resigned = self.game.turn if self.game.turn in self.people else self.people[0]
            self._changed()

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
                self.reward = f"The result was not saved. {error}"

    def _enter_result(self, store: ProfileStore, key: str) -> str:
        record = self.record
        side = self.first_side
        results: dict[str, Result] = {str(side): "win", "draw": "draw", str(side.opponent): "loss"}
        share, judge = accuracy(self.game, side)
        rung = None if self._assisted else self._rung
        played = PlayedGame(
            finished=datetime.now(UTC).replace(microsecond=0),
            side="goat" if side == Side.GOAT else "tiger",
            opponent=self.players[side.opponent].name,
            result=results[record.result],
            rated_against=rung.spec if rung else None,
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
