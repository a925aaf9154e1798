"""Each rule set against the plain model, ply by ply. BAGHZERO_MODEL_GAMES sets the games of each."""

import os
import random
from collections import Counter

import numpy as np
import pytest
from plain_rules import PlainGame

from baghzero.env import Game
from baghzero.env.gym_env import BaghChalEnv

GAMES = int(os.environ.get("BAGHZERO_MODEL_GAMES", "40"))

# The model's settings, and the endings that the games must reach for the comparison to mean anything.
RULE_SETS = {
    "standard": ({}, {"captures", "tigers-blocked", "repetition"}),
    "no-repeat": ({"repetition": "forbidden"}, {"captures", "tigers-blocked"}),
    "capture-all": ({"captures_to_win": 20}, {"captures", "tigers-blocked", "repetition"}),
    "aadu-puli": ({"board": "aadu-puli"}, {"captures", "tigers-blocked", "repetition"}),
    "aadu-puli:captures_to_win=6,repetition=forbidden,move_limit=60": (
        {"board": "aadu-puli", "captures_to_win": 6, "repetition": "forbidden", "move_limit": 60},
        {"captures", "move-limit"},
    ),
    "standard:repetition=allowed,move_limit=70": (
        {"repetition": "allowed", "move_limit": 70},
        {"move-limit"},
    ),
}


def choose(model, played, rng, appetite, habit):
    """Uniform play ends early by captures, so tigers often pass them up and both sides often go back."""
    if (
        len(played) >= 2
        and rng.random() < habit
        and (back := played[-2][2:] + played[-2][:2]) in model.options
    ):
        return back
    wanted = len(model.pieces) - (rng.random() < appetite)
    moves = sorted(move for move, after in model.options.items() if len(after) == wanted)
    return rng.choice(moves or sorted(model.options))


@pytest.mark.parametrize("rules", RULE_SETS)
def test_games_and_environment_agree_with_the_plain_model(rules):
    settings, expected_endings = RULE_SETS[rules]
    env, endings, plies, forbidden = BaghChalEnv(rules=rules), Counter(), 0, 0
    moves = env.rules.board.moves
    for seed in range(GAMES):
        rng, played = random.Random(seed), []
        appetite, habit = rng.choice([0, 0, 0.1, 1]), rng.choice([0, 0.3, 0.8])
        model, game, (observation, info) = PlainGame(**settings), Game(rules=env.rules), env.reset()
        while True:
            legal = set() if model.result() else set(model.options)
            assert str(game) == model.obx(), (seed, played)
            assert {move.name for move in game.legal_moves()} == legal, (seed, played)
            assert {moves[action].name for action in np.flatnonzero(info["action_mask"])} == legal
            assert observation[-1] == min(model.occurrences() - 1, 2) / 2
            if not legal:
                break
            played.append(choose(model, played, rng, appetite, habit))
            model.play(played[-1])
            observation, *_, info = env.step(game.play(played[-1]).action)
        winner, reason = model.result()
        assert (str(game.outcome.winner), game.outcome.termination) == (str(winner), reason)
        assert (info["winner"], info["termination"]) == (winner, reason)
        endings[reason] += 1
        plies, forbidden = plies + model.plies, forbidden + model.moves_forbidden
    print(f"{rules}: {GAMES} games, {plies} plies, {forbidden} moves forbidden, {dict(endings)}")
    assert expected_endings <= set(endings)
    assert (forbidden > 0) == (settings.get("repetition") == "forbidden")
