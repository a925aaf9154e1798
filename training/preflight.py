"""Refusing a run that cannot work here, before it takes memory or makes a folder."""

from ..agents.outside.referee import OutsideAgent
from ..agents.search.batched import most_moves, pool_sizes
from ..agents.search.memory import EDGE, NODE
from ..agents.spec import load_agent
from ..env.game import Game
from ..env.rules import Rules
from ..support.errors import InputError
from ..support.machine import memory_limit
from .config import TrainConfig
from .planning import Plan
from .selfplay.samples import Samples

_LONGEST_OPENING = 12
_BYTES_A_MOVE = 18  # in a SearchResult
# The private memory of a process before it holds any work, as measured on x86-64 Linux.
_LEARNER_BYTES = 350_000_000
_WORKER_BYTES = 85_000_000
_TORCH_WORKER_BYTES = 200_000_000


def check(plan: Plan, config: TrainConfig, local_workers: int) -> None:
    """`config` has its devices decided."""
    rules = plan.rules
    if Game(rules=rules).outcome:
        raise InputError("Under these rules the game is over before it starts, so there is nothing to learn.")
    require_memory(config, rules, local_workers)
    if config.evaluation.games:
        if rules.move_limit <= _LONGEST_OPENING:
            raise InputError("The move limit ends matches within their openings. Set evaluation.games=0.")
        load_agent(config.evaluation.opponent, rules)
    _check_opponent(plan)
    if config.learner.data and not plan.stored:
        _ = plan.data  # reading it checks it
    default = TrainConfig()
    if (config.network, config.learner) != (default.network, default.learner):
        from ..agents.network import build_network
        from .learning.heads import auxiliary_heads
        from .learning.optimizers import SCHEDULES, try_optimizer

        build_network(rules, config.network)
        auxiliary_heads(config.network)
        SCHEDULES[config.learner.schedule]
        try_optimizer(config.learner)


def _check_opponent(plan: Plan) -> None:
    if not (opponent := plan.opponent):
        return
    options = opponent.spec.options
    has_no_other_limit = opponent.spec.kind == "ugi" and not options.keys() & {"depth", "nodes"}
    if ("ms" in options or has_no_other_limit) and plan.config.minutes is None:
        raise InputError(
            f"{opponent.name} thinks by the clock, so a run of --iterations would not be repeatable. "
            "Give it a depth or simulations, or give --minutes."
        )
    if isinstance(agent := opponent.portable.load(plan.rules, 0), OutsideAgent):
        agent.close()


def require_memory(config: TrainConfig, rules: Rules, local_workers: int) -> None:
    selfplay, network = config.selfplay, config.network
    sample_bytes = sum(array.nbytes for array in Samples.allocate(1))
    shard_games = selfplay.games * (selfplay.threads or 1)
    nodes, edges = pool_sizes(rules, config.search)
    # A search seldom uses half of its room for edges; a game's plies are held twice while they are packed.
    graph_bytes = nodes * NODE.itemsize + edges * EDGE.itemsize // 2
    game_bytes = graph_bytes + most_moves(rules) * selfplay.max_plies * 2 * _BYTES_A_MOVE
    busy_workers = min(local_workers, (selfplay.shards or 1) * (selfplay.lag + 1))  # no others are started
    searching = shard_games * game_bytes * busy_workers
    arriving = shard_games * (selfplay.shards or 1) * selfplay.max_plies * sample_bytes
    # Float32 copies of the weights: the learner's and its optimiser's, each order's, and each worker's.
    copies = 12 + 3 * (selfplay.lag + 1) + 3 * local_workers
    copies *= 2 if network.sides == "separate" else 1
    taps = 9 if network.architecture == "conv" else 1
    without_torch = network.architecture == "mlp" and (selfplay.device or config.device) == "cpu"
    needs = {
        "--workers": busy_workers * (_WORKER_BYTES if without_torch else _TORCH_WORKER_BYTES),
        "network.width or network.blocks": 4 * copies * 2 * network.blocks * taps * network.width**2,
        "learner.buffer": config.learner.buffer * sample_bytes,
        "selfplay.games, selfplay.max_plies or search.sims": searching + arriving,
        "learner.batch_size": config.learner.batch_size * network.width * (network.blocks + 1) * 32,
    }
    if (needed := _LEARNER_BYTES + sum(needs.values())) > memory_limit():
        largest = max(needs, key=needs.__getitem__)
        raise InputError(
            f"This needs about {needed / 1e9:,.1f} GB, more memory than there is. Lower {largest}."
        )
