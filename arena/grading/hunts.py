"""Games of `hunter` against an agent, each of which the agent would repeat if it played that game alone."""

from collections import defaultdict
from collections.abc import Callable, Sequence

from ...agents.base import Agent
from ...agents.hunter import HunterAgent
from ...agents.neural import NeuralAgent
from ...agents.spec import load_agent, parse_spec
from ...env.game import Game, Side
from ...env.rules import Rules

_GAMES_AT_ONCE = 16


def _has_no_memory(agent: Agent | None) -> bool:
    """A kept graph remembers the earlier searches, and a sampled move depends on the earlier draws."""
    return isinstance(agent, NeuralAgent) and not (agent.keeps_graphs or agent.settings.temperature)


class Hunt:
    def __init__(self, spec: str, side: Side, rules: Rules, seed: int) -> None:
        self._spec = spec
        self._side = side
        self._rules = rules
        self._seed = seed
        self._hunter = HunterAgent(rules, seed)
        network = self.new_agent() if parse_spec(spec).is_network else None
        self.memoryless = network if _has_no_memory(network) else None
        """The agent, if no reply depends on what it was asked before. Then one serves every game."""
        self.games_played = 0

    def new_agent(self) -> Agent:
        return load_agent(self._spec, self._rules, self._seed)

    def wins(self, starts: Sequence[Game], on_move: Callable[[], None]) -> list[Game]:
        """The first games that `hunter` wins from `starts`. It plays no more of them after that."""
        for first in range(0, len(starts), _GAMES_AT_ONCE):
            games = [start.copy() for start in starts[first : first + _GAMES_AT_ONCE]]
            self.games_played += len(games)
            if won := self._play(games, on_move):
                return won
        return []

    def _play(self, games: list[Game], on_move: Callable[[], None]) -> list[Game]:
        agents = {game: self.memoryless or self.new_agent() for game in games}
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
