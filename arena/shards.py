"""The unit of work of matches and tournaments: a batch of games between two agents."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..agents.base import Agent
from ..env.errors import IllegalMoveError, InputError
from ..env.game import Game, Side
from ..env.rules import Rules
from .entrants import Player
from .openings import Opening

SHARD_GAMES = 32
FORFEIT = "forfeit"


@dataclass(frozen=True)
class Shard:
    """Each of `openings` is played once for each of `sides`, which are the first agent's."""

    first: Player
    second: Player
    rules: Rules
    openings: tuple[Opening, ...]
    sides: tuple[Side, ...]
    seed: tuple[int, ...]


@dataclass(frozen=True)
class PlayedGame:
    rules: Rules
    opening: Opening
    moves: tuple[str, ...]
    """The moves after the opening."""
    first_side: Side
    winner: Side | None
    reason: str
    """A `Termination`, or "forfeit: " and what the loser did."""

    @property
    def game(self) -> Game:
        """The whole game, opening moves included."""
        return Game(self.opening.start, rules=self.rules, moves=self.opening.moves + self.moves)

    @property
    def opening_plies(self) -> int:
        return len(self.opening.moves)

    @property
    def score(self) -> float:
        """The first agent's."""
        return 0.5 if self.winner is None else float(self.winner == self.first_side)


def play_shard(shard: Shard) -> list[PlayedGame]:
    """The games by opening, then by side. The result depends on nothing but the shard."""
    players = (shard.first, shard.second)
    seeds = np.random.SeedSequence(shard.seed).generate_state(2).tolist()
    agents = [player.load(shard.rules, seed) for player, seed in zip(players, seeds, strict=True)]
    starts = [(opening, side) for opening in shard.openings for side in shard.sides]
    games = [_begin(opening, shard.rules) for opening, _ in starts]
    faults: dict[int, str] = {}

    # The agents take turns over the whole shard, so after the first turn each batch holds every live game.
    mover = 0
    while live := [index for index, game in enumerate(games) if not game.outcome and index not in faults]:
        due = [index for index in live if (games[index].turn == starts[index][1]) == (mover == 0)]
        batch = [games[index] for index in due]
        if batch and players[mover].spec.kind == "python":
            found = _play_or_forfeit(agents[mover], batch)
            faults.update((index, fault) for index, fault in zip(due, found, strict=True) if fault)
        elif batch:
            for game, decision in zip(batch, agents[mover].decide(batch), strict=True):
                game.play(decision.move.action)
        mover = 1 - mover

    played = []
    for index, (game, (opening, side)) in enumerate(zip(games, starts, strict=True)):
        if outcome := game.outcome:
            winner, reason = outcome.winner, str(outcome.termination)
        else:
            winner, reason = game.turn.opponent, f"{FORFEIT}: {faults[index]}"
        moves = tuple(move.name for move in game.moves[len(opening.moves) :])
        played.append(PlayedGame(shard.rules, opening, moves, side, winner, reason))
    return played


def _begin(opening: Opening, rules: Rules) -> Game:
    try:
        game = opening.game(rules)
        if not game.outcome:
            return game
    except IllegalMoveError:
        pass
    raise InputError(
        f"Under these rules the game ends within the opening {' '.join(opening.moves)}. "
        "Use --openings random or none."
    )


def _play_or_forfeit(agent: Agent, games: Sequence[Game]) -> list[str | None]:
    """Play a user agent's move in each game, or else say what it did wrong there."""
    try:
        moves = [decision.move for decision in agent.decide([game.copy() for game in games])]
        if len(moves) != len(games):
            return [f"returned {len(moves)} moves for {len(games)} games"] * len(games)
    except (Exception, SystemExit) as error:
        if len(games) == 1:
            return [_describe(error)]
        # One game can spoil a batch. Asking for each alone finds it, and spares the others.
        return [fault for game in games for fault in _play_or_forfeit(agent, [game])]
    faults: list[str | None] = []
    for game, move in zip(games, moves, strict=True):
        try:
            game.play(move)
            faults.append(None)
        except (InputError, TypeError) as error:
            faults.append(_describe(error))
    return faults


def _describe(error: BaseException) -> str:
    text = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
    return " ".join(text.split())[:200]
