"""The memory of a network-guided search over many games: one graph a game, in shared pools."""

from typing import Any, NamedTuple, TypeAlias

import numpy as np

Record: TypeAlias = Any
NO_NODE = -1
ENDLESS = 0  # a node of no graph, which stands for any path that would go on for ever
VALUE, DRAW = 0, 1  # the columns of an outcome
WON, LOST = 1, -1  # proofs; 0 is unproven
DELAY = 3  # the column after the logits of a win, a draw and a loss: see `outcomes`

# Values run from -1 to 1, for the side to move at the node. Both they and `draw`, the probability of a draw,
# are discounted: a share of every later result counts as a draw.
NODE = np.dtype(
    [
        ("pieces", np.int64),  # tigers in the low 32 bits, goats in the high
        ("in_hand", np.int16),
        ("captured", np.int16),
        ("turn", np.int16),
        ("proof", np.int16),
        ("parent", np.int32),  # these two trace the game's latest simulation
        ("followed", np.int32),
        ("first_edge", np.int32),
        ("edge_count", np.int16),  # 0 where the game is over
        ("tried", np.int16),  # the edges that have visits come first; at a root all count as tried
        ("untried_prior", np.float32),  # the sum over the others, or negative until it is needed
        ("visits", np.int32),  # the sum over its edges
        ("network_value", np.float32),
        ("network_draw", np.float32),
        ("value", np.float32),
        ("draw", np.float32),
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
        ("draw", np.float32),
    ],
    align=True,
)
# A game's share of the pools.
GRAPH = np.dtype(
    [
        *((name, np.int64) for name in ("first_node", "next_node", "first_edge", "next_edge")),
        ("root", np.int64),
        ("shares", np.int64),  # whether paths that meet share a node in this search
        ("root_delay", np.float64),
    ]
)
# A search's settings (see SearchSettings), a game's room in the pools, and counters.
CONTROL = np.dtype(
    [
        *((name, np.int64) for name in ("sims", "gumbel", "proofs", "considered", "graph")),
        *((name, np.float32) for name in ("discount", "value_scale", "value_floor")),
        *((name, np.float32) for name in ("exploration", "noise_share", "prior_temperature")),
        *((name, np.int64) for name in ("node_room", "edge_room")),
        ("pause_at", np.int64),  # the visits of a root at which the kernels return to Python
        *((name, np.int64) for name in ("simulations", "evaluations", "cache_hits")),
    ],
    align=True,
)
CACHED_MOVES = 28  # makes an entry three cache lines; the few positions with more moves go uncached
CACHE_ENTRY = np.dtype(
    [
        ("pieces", np.int64),  # the canonical position: tigers in the low 32 bits, goats in the high
        ("counts", np.int64),  # goats in hand * 2 + side to move
        ("value", np.float32),
        ("draw", np.float32),
        ("actions", np.int16, (CACHED_MOVES,)),
        ("priors", np.float32, (CACHED_MOVES,)),
    ],
    align=True,
)


class Forest(NamedTuple):
    """Records come in arrays of one, which Python passes ten times as fast."""

    tables: np.ndarray
    control: np.ndarray
    graphs: np.ndarray
    slots: np.ndarray  # (games,) int64: the graph of each game in this batch
    nodes: np.ndarray
    edges: np.ndarray
    shared: np.ndarray  # (graphs, a power of 2) int32: a hash table of each graph's shared nodes
    noise: np.ndarray  # (games, moves) float32: Gumbel or gamma samples for the root's edges
    schedule: np.ndarray  # (considered + 1, sims) int32: see `halving_schedule`
    cache: np.ndarray
    by_action: np.ndarray  # scratch: a float32 for each action of the board


class Leaves(NamedTuple):
    """Positions that wait for a network. The search fills the first six, and an evaluator the last two."""

    positions: np.ndarray  # (games, 5) int64, canonical
    actions: np.ndarray  # (games, moves + 1) int16: the legal actions, in the canonical position
    action_counts: np.ndarray  # (games,) int64
    games: np.ndarray  # (games,) int64
    nodes: np.ndarray  # (games,) int64
    cache_slots: np.ndarray  # (games,) int64, negative for none
    logits: np.ndarray  # (games, moves + 1) float32, one for each of `actions`
    outcomes: np.ndarray  # (games, 4) float32: logits of a win, a draw and a loss, then DELAY

    @staticmethod
    def allocate(games: int, moves: int) -> "Leaves":
        return Leaves(
            positions=np.zeros((games, 5), np.int64),
            actions=np.zeros((games, moves + 1), np.int16),
            action_counts=np.zeros(games, np.int64),
            games=np.zeros(games, np.int64),
            nodes=np.zeros(games, np.int64),
            cache_slots=np.zeros(games, np.int64),
            logits=np.zeros((games, moves + 1), np.float32),
            outcomes=np.zeros((games, DELAY + 1), np.float32),
        )


class SearchResult(NamedTuple):
    """What a search found, for each game. Columns are the legal moves in rising order, then padding."""

    actions: np.ndarray  # (games, moves) int16, padded with -1
    policy: np.ndarray  # (games, moves) float32: the improved policy, which training imitates
    visits: np.ndarray  # (games, moves) int32
    move_outcomes: np.ndarray  # (games, moves, 2) float32: each visited move's value and draw probability
    choice: np.ndarray  # (games,) int64: the column of the move to play
    outcome: np.ndarray  # (games, 2) float32: the search's value and draw probability
    network_outcome: np.ndarray  # (games, 2) float32: the same from the network alone
    delay: np.ndarray  # (games,) float32: from the network

    @staticmethod
    def allocate(games: int, moves: int) -> "SearchResult":
        return SearchResult(
            actions=np.full((games, moves), -1, np.int16),
            policy=np.zeros((games, moves), np.float32),
            visits=np.zeros((games, moves), np.int32),
            move_outcomes=np.zeros((games, moves, 2), np.float32),
            choice=np.zeros(games, np.int64),
            outcome=np.zeros((games, 2), np.float32),
            network_outcome=np.zeros((games, 2), np.float32),
            delay=np.zeros(games, np.float32),
        )
