"""Steps a second on one core, with observations and masks, beside PyPI `baghchal` and pgx's Connect Four.

pip install -e ".[peers]" && python benchmarks/environments.py

Random legal actions are drawn beforehand and then replayed, so that only the environments are timed.
Both single environments replay the same games. Each figure is the best of several passes.
"""

import os
import random
import time
from collections.abc import Callable

import psutil

# Before JAX is imported, so that it starts no threads on other cores. macOS cannot pin a process.
if hasattr(psutil.Process, "cpu_affinity"):
    psutil.Process().cpu_affinity(psutil.Process().cpu_affinity()[-1:])
os.environ["JAX_PLATFORMS"] = "cpu"

import gymnasium
import jax
import numpy as np
import pgx
from baghchal.env import Board
from pgx.experimental import auto_reset

from baghzero.env import Game

ENV, GAMES, BATCH, BATCH_STEPS, PASSES = "baghzero.env:BaghChal-v0", 60, 1024, 100, 5


def rate(steps: int, replay: Callable[[], object]) -> float:
    seconds = []
    for _ in range(PASSES):
        started = time.perf_counter()
        replay()
        seconds.append(time.perf_counter() - started)
    return steps / min(seconds)


def random_games() -> list[Game]:
    rng, games = random.Random(0), [Game() for _ in range(GAMES)]
    for game in games:
        while not game.outcome:
            game.play(rng.choice(game.legal_moves()))
    return games


def random_actions(masks: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return (masks * rng.random(masks.shape)).argmax(axis=1)


def single(games: list[Game], observation: str) -> float:
    env = gymnasium.make(ENV, observation=observation, illegal="raise")
    scripts = [[move.action for move in game.moves] for game in games]

    def replay() -> None:
        for script in scripts:
            env.reset()
            for action in script:
                env.step(action)

    return rate(sum(map(len, scripts)), replay)


def pypi_baghchal(games: list[Game]) -> float:
    def digits(*points: int | None) -> str:
        return "".join(f"{point // 5 + 1}{point % 5 + 1}" for point in points if point is not None)

    scripts = [[digits(move.origin, move.target) for move in game.moves] for game in games]

    def replay() -> None:
        for script in scripts:
            board = Board()
            for move in script:
                board.pure_move(move)
                board.board_repr()
                board.possible_moves_vector()

    return rate(sum(map(len, scripts)), replay)


def vector(observation: str) -> float:
    """Steps that only restart a finished game are not counted."""
    envs, rng = gymnasium.make_vec(ENV, BATCH, observation=observation), np.random.default_rng(0)
    script, moves, masks = [], 0, envs.reset()[1]["action_mask"]
    for _ in range(BATCH_STEPS):
        script.append(random_actions(masks, rng))
        moves += masks.any(axis=1).sum()
        masks = envs.step(script[-1])[-1]["action_mask"]

    def replay() -> None:
        envs.reset()
        for actions in script:
            envs.step(actions)

    return rate(moves, replay)


def pgx_connect_four(resets: bool) -> float:
    """Without resets pgx does less work: finished games stand still, and are counted all the same."""
    env, rng = pgx.make("connect_four"), np.random.default_rng(0)
    step = jax.jit(jax.vmap(auto_reset(env.step, env.init) if resets else env.step))
    keys = list(jax.random.split(jax.random.key(0), (BATCH_STEPS, BATCH)))
    state = start = jax.jit(jax.vmap(env.init))(keys[0])
    script = []
    for key in keys:
        script.append(jax.numpy.asarray(random_actions(np.asarray(state.legal_action_mask), rng)))
        state = step(state, script[-1], key)

    def replay() -> None:
        state = start
        for actions, key in zip(script, keys, strict=True):
            state = step(state, actions, key)
        jax.block_until_ready(state)

    return rate(BATCH * BATCH_STEPS, replay)


def report(title: str, peers: dict[str, float], ours: dict[str, float]) -> None:
    print(title)
    for name, speed in (peers | ours).items():
        print(f"  {name:<32}{speed:>12,.0f} steps/s {speed / max(peers.values()):>6.1f}x")


if __name__ == "__main__":
    games, kinds = random_games(), ("flat", "planes")
    report(
        "One game",
        {"PyPI baghchal": pypi_baghchal(games)},
        {f"BaghChal-v0, {kind}": single(games, kind) for kind in kinds},
    )
    report(
        f"A batch of {BATCH}",
        {"pgx Connect Four": pgx_connect_four(True), "pgx Connect Four, no resets": pgx_connect_four(False)},
        {f"BaghChal-v0, {kind}": vector(kind) for kind in kinds},
    )
