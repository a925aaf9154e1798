"""Train sb3-contrib's MaskablePPO against minimax, then pit it against a checkpoint.

pip install ".[examples]"
python examples/maskable_ppo.py --side goat --rival runs/my-run
"""

import argparse
from functools import partial

import gymnasium
import torch
from sb3_contrib import MaskablePPO
from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv

OPPONENT = "minimax:depth=1"


class RewardCaptures(gymnasium.Wrapper):
    """A new policy loses nearly every game, which teaches it little. Captures tell it how badly."""

    def step(self, action: int) -> tuple:
        before = self.unwrapped.game.position.captured
        observation, reward, terminated, truncated, info = self.env.step(action)
        captures = self.unwrapped.game.position.captured - before
        reward += captures * (0.5 if info["side"] == "tiger" else -0.5)
        return observation, reward, terminated, truncated, info


def make_env(side: str, opponent: str) -> gymnasium.Env:
    return gymnasium.make("baghzero.agents:BaghChalVersus-v0", side=side, opponent=opponent)


def make_training_env(side: str) -> gymnasium.Env:
    return RewardCaptures(make_env(side, OPPONENT))


def score(model: MaskablePPO, side: str, opponent: str, games: int) -> float:
    """The share of the points that the policy takes: 1 for a win, a half for a draw."""
    env, points = make_env(side, opponent), 0.0
    for game in range(games):
        observation, info = env.reset(seed=None if game else 12345)
        while "termination" not in info:
            action, _ = model.predict(observation, action_masks=info["action_mask"])
            observation, reward, _, _, info = env.step(action)
        points += (reward + 1) / 2
    return points / games


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--side", choices=["goat", "tiger"], default="goat")
    parser.add_argument("--steps", type=int, default=60_000)
    parser.add_argument("--envs", type=int, default=16)
    parser.add_argument("--subprocesses", action="store_true", help="give each environment a process")
    parser.add_argument("--games", type=int, default=100, help="games behind each score")
    parser.add_argument("--rival", default="pretrained:sims=0", help="a checkpoint, or any other agent")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    side, games = options.side, options.games
    make_env(side, options.rival)  # a mistyped rival should fail before the training, not after it

    torch.set_num_threads(1)
    makers = [partial(make_training_env, side)] * options.envs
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
    print(f"untrained against {OPPONENT}: {score(model, side, OPPONENT, games):.1%}", flush=True)
    model.learn(options.steps)
    envs.close()
    for opponent in (OPPONENT, options.rival):
        print(f"trained against {opponent}: {score(model, side, opponent, games):.1%}", flush=True)


if __name__ == "__main__":
    main()
