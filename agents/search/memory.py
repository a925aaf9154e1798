"""The memory of a network-guided search over many games: one graph a game, in shared pools."""

from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ...env.rules import Rules
from ..settings import SearchSettings

Record: TypeAlias = Any
NO_NODE = -1
ENDLESS = 0  # the number of a node worth a draw, at which paths that cycle or reach the move limit end
WON, LOST = 1, -1  # proofs; 0 is unproven
DELAY = 3  # the column after the logits of a win, a draw and a loss: see `outcomes`

# Values run from -1 to 1, for the side to move at the node, and are discounted.
NODE = np.dtype(
    [
        ("pieces", np.int64),  # tigers in the low 32 bits, goats in the high
        ("in_hand", np.int16),
        ("captured", np.int16),
        ("turn", np.int16),
        ("proof", np.int16),
        ("parent", np.int32),  # the node above, on the latest simulation's path
        ("followed", np.int32),  # the edge that the simulation took from here
        ("first_edge", np.int32),
        ("edge_count", np.int16),  # 0 where the game is over
        ("tried", np.int16),  # MCTS: the edges that have visits come first; at a root all count as tried
        ("untried_prior", np.float32),  # MCTS: the sum over the others; best-first: the highest of them
        ("visits", np.int32),
        ("network_value", np.float32),
        ("value", np.float32),
    ],
    align=True,
)
# An edge is a move, and its value and proof are for the side that makes it.
EDGE = np.dtype(
    [
        ("action", np.int16),
        ("proof", np.int16),
        ("child", np.int32),
        ("visits", np.int32),
        ("prior", np.float32),
        ("value", np.float32),
    ],
    align=True,
)
# A game's share of the pools, and where its search stands.
GRAPH = np.dtype(
    [
        *((name, np.int64) for name in ("first_node", "next_node", "first_edge", "next_edge", "root")),
        ("shares", np.int64),  # whether paths that meet share a node in this search
        ("first_ply", np.int64),  # best-first: of the game, when the graph was begun
        *((name, np.int64) for name in ("at", "ply", "done")),  # best-first: the simulation under way
    ]
)
# A search's settings (see SearchSettings), a game's room in the pools, and counters.
CONTROL = np.dtype(
    [
        *((name, np.int64) for name in ("sims", "gumbel", "proofs", "considered", "graph")),
        *((name, np.float32) for name in ("discount", "value_scale", "value_floor")),
        *((name, np.float32) for name in ("exploration", "noise_share", "prior_temperature")),
        *((name, np.float32) for name in ("optimism", "caution", "prune", "prior_weight", "softness")),
        *((name, np.int64) for name in ("node_room", "edge_room")),
        ("pause_at", np.int64),  # the simulations of a game after which the kernels return to Python
        *((name, np.int64) for name in ("simulations", "evaluations")),
    ],
    align=True,
)


def max_moves(rules: Rules) -> int:
    """A bound on the legal moves of any position: a step or jump uses a link that no other can."""
    return max(rules.board.points, sum(len(line) - 1 for line in rules.board.lines))


class Forest(NamedTuple):
    """The graphs of many games. Records come in arrays of one, which Python passes ten times as fast."""

    tables: np.ndarray
    control: np.ndarray
    graphs: np.ndarray
    slots: np.ndarray  # (games,) int64: for each game that is being searched, its index in `graphs`
    nodes: np.ndarray
    edges: np.ndarray
    shared: np.ndarray  # (graphs, a power of 2) int32: a hash table of each graph's shared nodes
    noise: np.ndarray  # (games, moves) float32: Gumbel or gamma samples for the root's edges
    schedule: np.ndarray  # (considered + 1, sims) int32: see `halving_schedule`
    weights: np.ndarray  # scratch: a float32 for each move

    @staticmethod
    def allocate(rules: Rules, settings: SearchSettings, games: int, nodes: int, edges: int) -> "Forest":
        """An empty forest, with room for `nodes` nodes and `edges` edges in each game."""
        control = np.zeros(1, CONTROL)
        derived = {"gumbel": settings.algorithm == "gumbel", "node_room": nodes, "edge_room": edges}
        for name, value in (settings.model_dump() | derived).items():
            if name in (CONTROL.names or ()):
                control[name] = value
        graphs = np.zeros(games, GRAPH)
        graphs["first_node"] = ENDLESS + 1 + nodes * np.arange(games)
        graphs["first_edge"] = edges * np.arange(games)
        return Forest(
            tables=np.array([rules.tables]),
            control=control,
            graphs=graphs,
            slots=np.zeros(games, np.int64),
            nodes=np.zeros(ENDLESS + 1 + games * nodes, NODE),
            edges=np.empty(games * edges, EDGE),
            shared=np.empty((games, 2 << nodes.bit_length() if settings.graph else 1), np.int32),
            noise=np.zeros((games, max_moves(rules)), np.float32),
            schedule=np.zeros((0, 0), np.int32),
            weights=np.zeros(max_moves(rules), np.float32),
        )


class Leaves(NamedTuple):
    """Positions that wait for a network. A search fills the first six, and an evaluator the last two."""

    positions: np.ndarray  # (rows, 5) int64
    actions: np.ndarray  # (rows, moves + 1) int16: the actions whose logits are wanted
    action_counts: np.ndarray  # (rows,) int64, and 0 where no logits are wanted
    wants_outcome: np.ndarray  # (rows,) bool
    games: np.ndarray  # (rows,) int64
    owners: np.ndarray  # (rows,) int64: the node or the edge that asks
    logits: np.ndarray  # (rows, moves + 1) float32, one for each of `actions`
    outcomes: np.ndarray  # (rows, 4) float32: logits of a win, a draw and a loss, then DELAY

    @staticmethod
    def allocate(rows: int, moves: int) -> "Leaves":
        return Leaves(
            positions=np.zeros((rows, 5), np.int64),
            actions=np.zeros((rows, moves + 1), np.int16),
            action_counts=np.zeros(rows, np.int64),
            wants_outcome=np.ones(rows, bool),
            games=np.zeros(rows, np.int64),
            owners=np.zeros(rows, np.int64),
            logits=np.zeros((rows, moves + 1), np.float32),
            outcomes=np.zeros((rows, DELAY + 1), np.float32),
        )
