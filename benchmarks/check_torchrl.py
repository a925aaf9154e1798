"""TorchRL's PPO learns the tigers' side against `random`, taking the action mask from the dict observation.

Usage: pip install torchrl; python benchmarks/check_torchrl.py
"""

import gymnasium
import torch
from tensordict.nn import TensorDictModule
from torch import nn
from torchrl.envs import ActionMask, GymWrapper, TransformedEnv, check_env_specs
from torchrl.modules import MaskedCategorical, ProbabilisticActor, ValueOperator
from torchrl.objectives import ClipPPOLoss
from torchrl.objectives.value import GAE

ROUNDS = 20
STEPS = 500
EPOCHS = 8
GAMES = 100
RULES = "standard:move_limit=40"  # so the tigers have 20 moves for five captures


def mlp(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(nn.Linear(inputs, 128), nn.Tanh(), nn.Linear(128, outputs))


def measure(env: TransformedEnv, actor: ProbabilisticActor) -> str:
    wins = 0
    with torch.no_grad():
        for _ in range(GAMES):
            wins += int(env.rollout(100, actor)["next", "reward"].sum() > 0)
    return f"won {wins} of {GAMES}"


def main() -> None:
    torch.manual_seed(0)
    torch.set_num_threads(1)
    game = gymnasium.make(
        "baghzero.agents:BaghChalVersus-v0",
        side="tiger",
        opponent="random",
        rules=RULES,
        dict_observation=True,
        illegal="raise",  # so that a mask which TorchRL missed would stop the run
    )
    env = TransformedEnv(GymWrapper(game, categorical_action_encoding=True), ActionMask())
    env.set_seed(0)
    check_env_specs(env)

    (inputs,) = env.observation_spec["observation"].shape
    actor = ProbabilisticActor(
        TensorDictModule(mlp(inputs, env.action_spec.n), ["observation"], ["logits"]),
        in_keys={"logits": "logits", "mask": "action_mask"},
        distribution_class=lambda logits, mask: MaskedCategorical(logits=logits, mask=mask.bool()),
        return_log_prob=True,
        default_interaction_type="random",
    )
    critic = ValueOperator(mlp(inputs, 1))
    advantage = GAE(gamma=0.95, lmbda=0.9, value_network=critic, average_gae=True)
    loss = ClipPPOLoss(actor, critic)
    optimizer = torch.optim.Adam(loss.parameters(), 3e-3)

    print("untrained:", measure(env, actor))
    for _ in range(ROUNDS):
        with torch.no_grad():
            batch = advantage(env.rollout(STEPS, actor, break_when_any_done=False))
        for _ in range(EPOCHS):
            terms = loss(batch)
            optimizer.zero_grad()
            (terms["loss_objective"] + terms["loss_critic"] + terms["loss_entropy"]).backward()
            optimizer.step()
    print(f"after {ROUNDS * STEPS:,} steps:", measure(env, actor))


if __name__ == "__main__":
    main()
