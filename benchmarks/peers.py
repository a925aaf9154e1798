"""Self-play against mctx and OpenSpiel's Python MCTS: one core, one run, an MLP of 3 x 256 in each.

    pip install -e ".[peers]" && python benchmarks/peers.py

Neither peer has Bagh Chal. docs/performance.md says what they play, and how else the work differs.
"""

import os
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress

os.environ["XLA_FLAGS"] = "--xla_cpu_multi_thread_eigen=false"
os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numpy as np
import psutil

BATCH, WIDTH, ACTIONS, INPUTS = 256, 256, 217, 309
SECONDS = 6


def rate(work: Callable[[], float]) -> float:
    work()  # compiles
    started, done = time.perf_counter(), 0.0
    while time.perf_counter() - started < SECONDS:
        done += work()
    return done / (time.perf_counter() - started)


def ours(sims: int) -> float:
    """New simulations a second of the Gumbel search, in whole games from the start."""
    from baghzero.training.experiments.bench import bench_setup, selfplay_shard

    config, network = bench_setup(None, sims, BATCH)
    counts: Counter[str] = Counter()

    def shard() -> int:
        counts.update(played := selfplay_shard(config, network, counts["games"]))
        return played["simulations"]

    return rate(shard)


def with_mctx(sims: int) -> float:
    """On a stand-in game with our inputs and actions, in which a move flips one input and nothing ends."""
    import jax
    import jax.numpy as jnp
    import mctx

    key, sizes = jax.random.key(0), (INPUTS, WIDTH, WIDTH, WIDTH, ACTIONS + 1)
    layers = [
        jax.random.normal(key, shape) / shape[0] ** 0.5 for shape in zip(sizes, sizes[1:], strict=False)
    ]

    def network(layers: list, board: jax.Array) -> tuple[jax.Array, jax.Array]:
        units = board.astype(jnp.float32)
        for layer in layers[:-1]:
            units = jax.nn.relu(units @ layer)
        outputs = units @ layers[-1]
        return outputs[:, 1:], jnp.tanh(outputs[:, 0])

    def step(layers: list, _key: jax.Array, action: jax.Array, board: jax.Array) -> tuple:
        board ^= jax.nn.one_hot(action, INPUTS, dtype=bool)
        logits, value = network(layers, board)
        output = mctx.RecurrentFnOutput(
            reward=jnp.zeros(BATCH), discount=-jnp.ones(BATCH), prior_logits=logits, value=value
        )
        return output, board

    @jax.jit
    def move(layers: list, board: jax.Array) -> jax.Array:
        logits, value = network(layers, board)
        root = mctx.RootFnOutput(prior_logits=logits, value=value, embedding=board)
        return mctx.gumbel_muzero_policy(layers, key, root, step, sims).action

    board = jax.random.bernoulli(key, 0.15, (BATCH, INPUTS))
    return rate(lambda: sims * len(move(layers, board).block_until_ready()))


def with_open_spiel(sims: int) -> float:
    """On Connect Four, padded to our sizes. One NumPy evaluation gives a leaf its prior and its value."""
    import pyspiel
    from open_spiel.python.algorithms import mcts

    game, rng = pyspiel.load_game("connect_four"), np.random.RandomState(0)
    sizes = (INPUTS, WIDTH, WIDTH, WIDTH, ACTIONS + 1)
    layers = [
        (rng.normal(size=shape) / shape[0] ** 0.5).astype(np.float32)
        for shape in zip(sizes, sizes[1:], strict=False)
    ]
    cache: dict[str, np.ndarray] = {}

    def network(state: pyspiel.State) -> np.ndarray:
        if (key := state.history_str()) not in cache:
            units = np.zeros(INPUTS, np.float32)
            units[: game.observation_tensor_size()] = state.observation_tensor()
            for layer in layers[:-1]:
                units = np.maximum(units @ layer, 0)
            cache[key] = units @ layers[-1]
        return cache[key]

    class Evaluator(mcts.Evaluator):
        def evaluate(self, state: pyspiel.State) -> np.ndarray:
            return np.tanh(network(state)[0]) * np.array([1, -1])

        def prior(self, state: pyspiel.State) -> list[tuple[int, float]]:
            weights = np.exp(network(state)[1:][legal := state.legal_actions()])
            return list(zip(legal, weights / weights.sum(), strict=True))

    bot = mcts.MCTSBot(
        game,
        1.25,
        sims,
        Evaluator(),
        solve=False,
        random_state=rng,
        child_selection_fn=mcts.SearchNode.puct_value,
        dirichlet_noise=(0.25, 0.5),
    )

    def one_game() -> int:
        state, done = game.new_initial_state(), 0
        cache.clear()
        while not state.is_terminal():
            state.apply_action(bot.step(state))
            done += sims
        return done

    return rate(one_game)


def main() -> None:
    with suppress(AttributeError):  # macOS cannot pin a process
        psutil.Process().cpu_affinity(psutil.Process().cpu_affinity()[:1])
    for sims in (32, 128):
        speed = ours(sims)
        print(f"{sims} simulations a move: baghzero {speed:,.0f}/s")
        for name, peer in (("mctx", with_mctx), ("OpenSpiel", with_open_spiel)):
            theirs = peer(sims)
            print(f"  {name} {theirs:,.0f}/s: baghzero is {speed / theirs:.1f} times as fast")


if __name__ == "__main__":
    main()
