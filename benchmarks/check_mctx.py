"""Check the Gumbel search against mctx on the same trees and noise, and store mctx's answers for the tests.

    python benchmarks/check_mctx.py        (needs the `peers` extra)

mctx searches the real game through a callback, with the same made-up network as ours.
"""

import json
import sys
from functools import partial
from pathlib import Path

import jax
import jax.numpy as jnp
import mctx
import numpy as np

from baghzero.env import Game

TESTS = Path(__file__).parents[1] / "tests"
sys.path.insert(0, str(TESTS / "helpers"))
from made_up_network import ACTIONS, gumbel_noise, judge_position, search_like_mctx  # noqa: E402

DISCOUNT, VALUE_SCALE, VALUE_FLOOR = 0.98, 0.1, 0.1


def ask_mctx(positions: list[str], sims: int, considered: int, seed: int) -> dict:
    games = [Game(position) for position in positions]  # a node's embedding is its index here

    def outputs(game: Game) -> tuple[np.ndarray, float]:
        logits, value = judge_position(game)
        return np.where(game.action_mask() | bool(game.outcome), logits, -1e9), value

    def step(indices: np.ndarray, actions: np.ndarray) -> tuple[np.ndarray, ...]:
        rows = []
        for index, action in zip(np.asarray(indices).tolist(), np.asarray(actions).tolist(), strict=True):
            before = games[index]
            games.append(after := before if before.outcome else before.after(action))
            reward = DISCOUNT * after.outcome.value(before.turn) if after.outcome else 0
            rows.append((len(games) - 1, reward, 0 if after.outcome else -DISCOUNT, *outputs(after)))
        indices, *rest = zip(*rows, strict=True)
        return np.array(indices, np.int32), *(np.array(column, np.float32) for column in rest)

    def recurrent(_params: None, _key: jax.Array, actions: jax.Array, indices: jax.Array) -> tuple:
        vector, matrix = jnp.zeros(len(positions)), jnp.zeros((len(positions), ACTIONS))
        shapes = (indices, vector, vector, matrix, vector)
        indices, *output = jax.experimental.io_callback(step, shapes, indices, actions)
        return mctx.RecurrentFnOutput(
            **dict(zip(("reward", "discount", "prior_logits", "value"), output, strict=True))
        ), indices

    logits, values = map(jnp.array, zip(*map(outputs, games), strict=True))
    jax.random.gumbel = lambda *_, **__: jnp.array(gumbel_noise(seed, len(positions)))  # the same noise
    found = mctx.gumbel_muzero_policy(
        None,
        jax.random.key(0),
        mctx.RootFnOutput(prior_logits=logits, value=values, embedding=jnp.arange(len(positions))),
        recurrent,
        num_simulations=sims,
        invalid_actions=jnp.array([1 - game.action_mask() for game in games]),
        qtransform=partial(
            mctx.qtransform_completed_by_mix_value, value_scale=VALUE_SCALE, epsilon=VALUE_FLOOR
        ),
        max_num_considered_actions=considered,
    )
    legal = [games[row].action_mask() > 0 for row in range(len(positions))]
    visits = np.array(found.search_tree.summary().visit_counts, int)
    policy = np.array(found.action_weights, float).round(6)
    return {
        "positions": positions,
        "seed": seed,
        "settings": {
            "sims": sims,
            "considered": considered,
            "discount": DISCOUNT,
            "value_scale": VALUE_SCALE,
            "value_floor": VALUE_FLOOR,
        },
        "actions": found.action.tolist(),
        "visits": [row[mask].tolist() for row, mask in zip(visits, legal, strict=True)],
        "policy": [row[mask].tolist() for row, mask in zip(policy, legal, strict=True)],
    }


def main() -> None:
    positions = [line.split("\t")[0] for line in (TESTS / "data" / "perft.tsv").read_text().splitlines()[1:]]
    cases = [
        ask_mctx(positions, sims, considered, seed)
        for seed, (sims, considered) in enumerate([(7, 4), (32, 16), (100, 5)])
    ]
    (TESTS / "data" / "mctx-searches.json").write_text(json.dumps(cases, separators=(",", ":")) + "\n")
    for case in cases:
        actions, visits, policy = search_like_mctx(case)
        same = sum(
            ours == theirs
            for ours, theirs in zip(
                zip(actions, visits, strict=True),
                zip(case["actions"], case["visits"], strict=True),
                strict=True,
            )
        )
        error = np.abs(np.concatenate(policy) - np.concatenate(case["policy"])).max()
        print(
            f"{case['settings']['sims']} simulations: {same} of {len(actions)} trees have mctx's move and "
            f"visits; policies differ by at most {error:.1e}"
        )


if __name__ == "__main__":
    main()
