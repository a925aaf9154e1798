"""Games of `hunter` against an agent, each of which the agent would repeat if it played that game alone."""

from collections import defaultdict
from collections.abc import Callable, Sequence

from ...agents.base import Agent
from ...agents.hunter import HunterAgent
from ...agents.spec import load_agent, parse_spec
from ...env.game import Game, Side
from ...env.rules import Rules

_GAMES_AT_ONCE = 16


class Hunt:
    def __init__(self, spec: str, side: Side, rules: Rules, seed: int) -> None:
        self._spec = spec
        self._side = side
        self._rules = rules
        self._seed = seed
        self._hunter = HunterAgent(rules, seed)
        self.network = load_agent(spec, rules, seed) if parse_spec(spec).is_network else None
        """The agent, if it is a network: that has no memory, so one serves every game."""
        self.games_played = 0

    def new_agent(self) -> Agent:
        return self.network or load_agent(self._spec, self._rules, self._seed)

    def wins(self, starts: Sequence[Game], on_move: Callable[[], None]) -> list[Game]:
        """The first games that `hunter` wins from `starts`. It plays no more of them after that."""
        for first in range(0, len(starts), _GAMES_AT_ONCE):
            games = [start.copy() for start in starts[first : first + _GAMES_AT_ONCE]]
            self.games_played += len(games)
            if won := self._play(games, on_move):
                return won
        return []

    def _play(self, games: list[Game], on_move: Callable[[], None]) -> list[Game]:
        agents = {game: self.new_agent() for game in games}
        while live := [game for game in games if not game.outcome]:
            due = defaultdict(list)
            for game in live:
                due[agents[game] if game.turn == self._side else self._hunter].append(game)
            for player, asked in due.items():
                for game, decision in zip(asked, player.decide(asked), strict=True):
                    game.play(decision.move)
            on_move()
            if won := [game for game in live if game.outcome and game.outcome.winner == self._side.opponent]:
                return won
        return []
