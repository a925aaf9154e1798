"""Train sb3-contrib's MaskablePPO against minimax, then play matches with it and grade it.

pip install ".[examples]"
python examples/maskable_ppo.py --side goat --opponent runs/my-run --log runs/ppo/seed=0
baghzero compare runs/my-run runs/ppo --metric grade/goat_placement --x samples --log-x
"""

import argparse
import json
import time
from functools import partial
from pathlib import Path

import gymnasium
import numpy as np
import torch
from sb3_contrib import MaskablePPO
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv

from baghzero.agents import Decision, load_agent
from baghzero.arena import grade, play_match
from baghzero.env import Game, observe

OPPONENT = "minimax:depth=1"


class RewardCaptures(gymnasium.Wrapper):
    """A new policy loses nearly every game, which teaches it little. Captures tell it how badly."""

    def step(self, action: int) -> tuple:
        before = self.unwrapped.game.position.captured
        observation, reward, terminated, truncated, info = self.env.step(action)
        captures = self.unwrapped.game.position.captured - before
        reward += captures * (0.5 if info["side"] == "tiger" else -0.5)
        return observation, reward, terminated, truncated, info


def make_env(side: str) -> gymnasium.Env:
    return RewardCaptures(gymnasium.make("baghzero.agents:BaghChalVersus-v0", side=side, opponent=OPPONENT))


class Policy:
    """The model as an agent. It samples its moves."""

    def __init__(self, model: MaskablePPO) -> None:
        self.model = model

    def decide(self, games: list[Game]) -> list[Decision]:
        observations = np.array([observe(game) for game in games])
        masks = np.array([game.action_mask() for game in games])
        actions, _ = self.model.predict(observations, action_masks=masks)
        return [Decision(game.rules.board.moves[action]) for game, action in zip(games, actions, strict=True)]


class LogCurves(BaseCallback):
    """Grades the policy before each rollout and at the end, in a file that `baghzero compare` reads."""

    def __init__(self, folder: Path, side: str) -> None:
        super().__init__()
        folder.mkdir(parents=True)
        self.path, self.side = folder / "metrics.jsonl", side
        self.iteration, self.core_seconds, self.resumed = 0, 0.0, time.process_time()

    def _on_rollout_start(self) -> None:
        self.core_seconds += time.process_time() - self.resumed  # this process's, without the grading
        row = {
            "iteration": self.iteration,
            "samples": self.model.num_timesteps,
            "core_seconds": self.core_seconds,
        }
        grades = grade(Policy(self.model), side=self.side)["by_group"]
        with open(self.path, "a") as file:
            print(json.dumps(row | {f"grade/{name}": share for name, share in grades.items()}), file=file)
        self.iteration, self.resumed = self.iteration + 1, time.process_time()

    _on_training_end = _on_rollout_start

    def _on_step(self) -> bool:
        return True


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--side", choices=["goat", "tiger"], default="goat")
    parser.add_argument("--steps", type=int, default=60_000)
    parser.add_argument("--envs", type=int, default=16)
    parser.add_argument("--subprocesses", action="store_true", help="give each environment a process")
    parser.add_argument("--games", type=int, default=100, help="games behind each score")
    parser.add_argument("--opponent", "--rival", default="pretrained:sims=0", help="any agent, for a match")
    parser.add_argument("--log", type=Path, help="a new folder for the curves")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    side, games = options.side, options.games
    load_agent(options.opponent, "standard")  # a mistyped name should fail before the training, not after it

    torch.set_num_threads(1)
    makers = [partial(make_env, side)] * options.envs
    envs = SubprocVecEnv(makers, start_method="spawn") if options.subprocesses else DummyVecEnv(makers)
    model = MaskablePPO(
        "MlpPolicy",
        envs,
        n_steps=min(2048, options.steps) // options.envs,
        batch_size=256,
        n_epochs=4,
        learning_rate=2e-3,
        gamma=0.95,
        gae_lambda=0.8,
        policy_kwargs={"net_arch": [128, 128], "activation_fn": torch.nn.ReLU},
        seed=options.seed,
        device="cpu",
    )
    # It learns from the start position, so its matches begin there too.
    play = partial(play_match, Policy(model), side=side, games=games, openings="none", seed=options.seed)
    print(f"untrained against {OPPONENT}: {play(OPPONENT).score:.1%}", flush=True)
    model.learn(options.steps, LogCurves(options.log, side) if options.log else None)
    envs.close()
    for opponent in (OPPONENT, options.opponent):
        print(f"trained against {opponent}: {play(opponent).score:.1%}", flush=True)
    print(f"optimal moves as {side}: {grade(Policy(model), side=side)['optimal']:.1%}")


if __name__ == "__main__":
    main()
