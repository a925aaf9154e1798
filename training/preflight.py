"""Refusing a run that cannot work here, before it takes memory or makes a folder."""

import math

from ..agents.inference.evaluators import resolve_device
from ..agents.outside.referee import OutsideAgent
from ..agents.patterns.layout import pattern_shapes
from ..agents.spec import load_agent
from ..env.game import Game
from ..env.rules import Rules
from ..support.errors import InputError
from ..support.machine import memory_limit
from .config import TrainConfig
from .planning import Plan
from .selfplay.starts import positions_in

_MAX_OPENING_PLIES = 12
_SAMPLE_BYTES = 110
_NODE_BYTES = 300  # with its edges
# The private memory of a process before it holds any work, as measured on x86-64 Linux.
_LEARNER_BYTES = 350_000_000
_WORKER_BYTES = 85_000_000
_TORCH_WORKER_BYTES = 200_000_000


def check(plan: Plan, local_workers: int) -> None:
    from ..agents.network import build_network  # these import torch
    from .learning.heads import auxiliary_heads
    from .learning.optimizers import scheduled_share, try_optimizer

    config, rules = plan.config, plan.rules
    if Game(rules=rules).outcome:
        raise InputError("Under these rules the game is over before it starts, so there is nothing to learn.")
    require_memory(config, rules, local_workers)
    if config.evaluation.games:
        if rules.move_limit <= _MAX_OPENING_PLIES:
            raise InputError("The move limit ends matches within their openings. Set evaluation.games=0.")
        load_agent(config.evaluation.opponent, rules)
    _check_opponent(plan)
    if config.selfplay.start_positions:
        positions_in(config.selfplay.start_positions, rules)
    resolve_device(config.device)
    resolve_device(config.selfplay.device)
    build_network(rules, config.network)
    auxiliary_heads(config.network)
    scheduled_share(config.learner.schedule, 0)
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
    """Refuse a run whose rough needs exceed the memory, and name the settings that weigh most."""
    selfplay, network, search = config.selfplay, config.network, config.search
    shards = selfplay.shards or 1
    busy_workers = min(local_workers, shards * (selfplay.lag + 1))
    plies = min(selfplay.max_plies, rules.move_limit)
    is_best_first = search.algorithm == "best-first"
    nodes = search.sims * (plies if is_best_first else search.keep + 1)
    samples = max(plies, nodes // selfplay.min_visits) if is_best_first else plies
    if network.architecture == "patterns":
        parameters = sum(map(math.prod, pattern_shapes(rules, network).values()))
    else:
        parameters = 2 * network.blocks * (9 if network.architecture == "conv" else 1) * network.width**2
    # Float32 copies of the weights: the learner's and its optimiser's, each job's, and each worker's.
    copies = (12 + 3 * (selfplay.lag + 1) + 3 * local_workers) * (2 if network.sides == "separate" else 1)
    is_compiled = network.architecture in ("patterns", "mlp") and selfplay.device == "cpu"
    game_bytes = nodes * _NODE_BYTES * max(busy_workers, 1) + 3 * samples * _SAMPLE_BYTES * shards
    needs = {
        "--workers": busy_workers * (_WORKER_BYTES if is_compiled else _TORCH_WORKER_BYTES),
        "network.width or network.blocks": 4 * copies * parameters,
        "learner.buffer": 2 * config.learner.buffer * _SAMPLE_BYTES,
        "selfplay.games, selfplay.max_plies or search.sims": selfplay.games * game_bytes,
        "learner.batch_size": config.learner.batch_size * network.width * (network.blocks + 1) * 32,
    }
    if (needed := _LEARNER_BYTES + sum(needs.values())) > memory_limit():
        largest = max(needs, key=needs.__getitem__)
        raise InputError(
            f"This needs about {needed / 1e9:,.1f} GB, more memory than there is. Lower {largest}."
        )
