"""How far self-play's value targets are from the exact values. A diagnosis: nothing here trains.

python benchmarks/targets.py AGENT [SETTING=VALUE ...]

It plays self-play's games with a checkpoint's network, under the default preset with those settings, and
looks every sample up in the solver's table. Discounted values are not meant to equal exact ones, so the
measure is the share of the exact values' variance that they leave unexplained (1 - r^2). Targets teach as
far as they beat the network's own values.
"""

import sys

import numpy as np

from baghzero.agents.checkpoint import load_checkpoint
from baghzero.agents.inference.evaluators import make_evaluator
from baghzero.agents.search.batched import Search
from baghzero.agents.search.memory import VALUE
from baghzero.agents.spec import checkpoint_of, parse_spec
from baghzero.env.kernels import IN_HAND, TIGER, TURN
from baghzero.solver import open_table
from baghzero.support.reporting import aligned
from baghzero.training import load_config
from baghzero.training.config_file import parse_assignments
from baghzero.training.selfplay.games import play_games
from baghzero.training.selfplay.starts import start_games
from baghzero.training.selfplay.targets import value_targets

GAMES = 1000


def main(agent: str, assignments: list[str]) -> None:
    checkpoint = load_checkpoint(checkpoint_of(parse_spec(agent)))
    rules = checkpoint.info.rules
    config = load_config("default", {"selfplay.games": GAMES} | parse_assignments(assignments))
    settings = config.selfplay
    evaluator = make_evaluator(
        rules, checkpoint.info.network, checkpoint.weights, settings.games, precision=config.search.precision
    )
    rng = np.random.default_rng(config.seed)
    games = start_games(rules, settings, np.zeros((0, 5), np.int64), rng)
    plies = play_games(Search(rules, config.search, evaluator, settings.games), games, settings, rng)

    positions = np.concatenate([ply.positions for ply in plies])
    for_tigers = np.where(positions[:, TURN] == TIGER, 1, -1)
    exact = open_table(rules=rules).values(positions) * for_tigers
    placing = positions[:, IN_HAND] > 0
    estimates = {
        "network": [ply.search.network_outcome for ply in plies],
        "search": [ply.search.outcome for ply in plies],
        "target": value_targets(plies, settings, config.search.discount),
    }
    rows = [[f"{len(positions):,} samples", "placement", "sliding", "true draws, for the tigers"]]
    for name, outcomes in estimates.items():
        values = np.concatenate(outcomes)[:, VALUE] * for_tigers
        unexplained = [1 - np.corrcoef(values[part], exact[part])[0, 1] ** 2 for part in (placing, ~placing)]
        draws = values[exact == 0]
        rows.append(
            [name, *(f"{share:.3f}" for share in unexplained), f"{draws.mean():+.2f} +- {draws.std():.2f}"]
        )
    print(aligned(rows))


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2:])
