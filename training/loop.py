"""The training loop, which every preset and every experiment runs.

    starts ──positions──▶ play ──Trajectories──▶ targets ──Samples──▶ replay ──Batches──▶ learn ──weights──┐
                           ▲                                                                               │
                           └───────────────────────────────────────────────────────────────────────────────┘

`starts`, `targets`, `replay` and the learner's `loss` are the run's `Parts`, which a researcher can replace.
Evaluating, logging and saving are callbacks. `actors` sends the games to the workers, and collects them.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from .actors import Actors, Players, ShardResult
from .callbacks import Callback, Iteration
from .context import Context
from .monitoring.games import log_search_kl, recorded_games
from .parts import Targets
from .selfplay.play import play

if TYPE_CHECKING:  # `state` imports torch, which the workers that run `play_shard` do not need
    from .state import RunState


def run_loop(run: "RunState", actors: Actors, callbacks: Sequence[Callback]) -> None:
    """Train until the run reaches its limit, or a callback stops it."""
    from .monitoring.diagnostics import diagnose, log_age  # imports torch

    parts, learner, replay = run.parts, run.learner, run.parts.replay
    stopped = False
    while run.progress < 1 and not stopped:
        context = run.begin_iteration()

        # Self-play runs ahead: the workers play the next iteration's games while this one's are learned.
        for number in actors.iterations_to_start(context.iteration):
            positions = parts.starts(replay.samples, actors.games, context.for_starts(number))
            actors.queue(number, positions, learner.weights(), context)
        shard = actors.collect(play_shard, parts.targets, context)
        diagnose(shard.samples, learner, context)

        replay.add(shard.samples, context)
        for batch in replay.batches(run.batches_to_learn(shard), context):
            log_age(batch.rows, replay.samples, shard.samples, context)
            value_errors = learner.step(batch, parts.loss, context)
            replay.update(batch, value_errors, context)

        iteration = Iteration(run, run.end_iteration(shard, context), shard.games)
        for callback in callbacks:
            callback(iteration)
        stopped = iteration.stopped


def play_shard(players: Players, positions: np.ndarray, targets: Targets, context: Context) -> ShardResult:
    """Play one worker's share of an iteration's games from `positions`, and turn them into samples."""
    trajectories, counts = play(players.weights, players.opponent, positions, context)
    log_search_kl(trajectories, context)
    samples = targets(trajectories, context)
    return ShardResult(samples, counts, context.curves, recorded_games(trajectories, context))
