"""Gymnasium's contracts: its stock wrappers over every environment, and copies."""

import copy
import pickle

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium import spaces, wrappers
from gymnasium.vector import AutoresetMode
from gymnasium.wrappers import vector
from small_games import SQUARE, small_table

from baghzero.agents import load_agent

BOTH, VERSUS = "baghzero.env:BaghChal-v0", "baghzero.agents:BaghChalVersus-v0"
TIGERS_WIN = "TGXXT/XXXXX/XXXXX/XXXXX/TXXXT t @15 c4"  # by A1C1
SHORT = "standard:move_limit=6"
UNIT = spaces.Box(0, 1, (1,), np.float32)

# Each wrapper with its arguments.
SINGLE = {
    "AddRenderObservation": (False,),
    "AddWhiteNoise": (0.5,),
    "ArrayConversion": (np, torch),
    "Autoreset": (),
    "ClipReward": (-0.5, 0.5),
    "DelayObservation": (1,),
    "DtypeObservation": (np.float64,),
    "FilterObservation": (["action_mask"],),
    "FlattenObservation": (),
    "FrameStackObservation": (3,),
    "MaxAndSkipObservation": (2,),
    "NormalizeObservation": (),
    "NormalizeReward": (),
    "NumpyToTorch": (),
    "ObstructView": (0.1, 8),
    "OrderEnforcing": (),
    "PassiveEnvChecker": (),
    "RecordEpisodeStatistics": (),
    "RenderCollection": (),
    "RepeatAction": (2,),
    "RescaleObservation": (np.float32(-1), np.float32(1)),
    "ReshapeObservation": ((79, 1),),
    "StickyAction": (0.3,),
    "TimeAwareObservation": (),
    "TimeLimit": (2,),
    "TransformAction": (lambda action: action, None),
    "TransformObservation": (lambda _: np.ones(1, np.float32), UNIT),
    "TransformReward": (lambda reward: 2 * reward,),
}
VECTOR = {
    "ArrayConversion": (np, torch),
    "ClipReward": (-0.5, 0.5),
    "DictInfoToList": (),
    "DtypeObservation": (np.float64,),
    "FilterObservation": (["action_mask"],),
    "FlattenObservation": (),
    "NormalizeObservation": (),
    "NormalizeReward": (),
    "NumpyToTorch": (),
    "RecordEpisodeStatistics": (),
    "RescaleObservation": (np.float32(-1), np.float32(1)),
    "ReshapeObservation": ((79, 1),),
    "TransformAction": (lambda actions: actions,),
    "TransformObservation": (lambda observations: observations,),
    "TransformReward": (lambda rewards: 2 * rewards,),
    "VectorizeTransformAction": (wrappers.TransformAction,),
    "VectorizeTransformObservation": (wrappers.FlattenObservation,),
    "VectorizeTransformReward": (wrappers.ClipReward,),
}
KEYWORDS = {
    "VectorizeTransformAction": {"func": lambda action: action, "action_space": None},
    "VectorizeTransformReward": {"min_reward": 0},
}
ARRAYS_ONLY = ("Dtype", "MaxAndSkip", "NormalizeObservation", "Rescale", "Reshape")
RENDERING = ("AddRenderObservation", "AddWhiteNoise", "ObstructView", "RenderCollection")
NOT_RUN = {
    *("ClipAction", "DiscretizeAction", "RescaleAction"),  # for continuous actions
    *("AtariPreprocessing", "GrayscaleObservation", "ResizeObservation"),  # for observations that are images
    "DiscretizeObservation",  # 2**79 bins fit no Discrete space
    *("JaxToNumpy", "JaxToTorch"),  # for environments written in JAX
}
FILMING = {"HumanRendering": "pygame", "RecordVideo": "moviepy"}


def cases(table):
    return [
        (name, as_dict)
        for name in table
        for as_dict in (False, True)
        if (not name.startswith(ARRAYS_ONLY) if as_dict else name != "FilterObservation")
    ]


def wrap(module, table, name, env):
    if name not in module.__all__:
        pytest.skip("not in this version of Gymnasium")
    return getattr(module, name)(env, *table[name], **KEYWORDS.get(name, {}))


def assert_in_space(observation, env):
    if isinstance(env.observation_space, spaces.Dict):
        assert {key: np.asarray(part) for key, part in observation.items()} in env.observation_space
    else:
        assert np.asarray(observation) in env.observation_space


def test_no_stock_wrapper_is_forgotten():
    assert set(wrappers.__all__) - {"vector"} <= {*SINGLE, *FILMING, *NOT_RUN}
    assert set(vector.__all__) <= {*VECTOR, *FILMING, *NOT_RUN}


@pytest.mark.parametrize(("name", "as_dict"), cases(SINGLE))
def test_a_wrapper_over_the_single_environments(name, as_dict):
    options = {"rules": SHORT, "dict_observation": as_dict, "max_episode_steps": 50}
    if name in RENDERING:
        options |= {"render_mode": "rgb_array", "rules": "standard:move_limit=2"}
    for env_id, own in [(BOTH, {}), (VERSUS, {"opponent": "random"})]:
        env = wrap(wrappers, SINGLE, name, gymnasium.make(env_id, **options, **own))
        for choose in (np.argmax, np.argmin):  # a legal action, or an illegal one
            observation, _ = env.reset(seed=0)
            terminated = truncated = False
            while not (terminated or truncated):
                assert_in_space(observation, env)
                observation, _, terminated, truncated, info = env.step(choose(env.unwrapped.action_masks()))
            assert_in_space(observation, env)
        assert info["termination"] == "illegal-action"
        if name in RENDERING:
            assert np.shape(env.render())[-3:] == (480, 480, 3)


@pytest.mark.parametrize(("name", "as_dict"), cases(VECTOR))
def test_a_wrapper_over_the_vector_environments(name, as_dict):
    for env_id, own in [(BOTH, {}), (VERSUS, {"opponent": "random"})]:
        base = gymnasium.make_vec(env_id, 2, rules=SHORT, dict_observation=as_dict, **own)
        envs = wrap(vector, VECTOR, name, base)
        envs.reset(seed=0)
        ends = np.zeros((2, 2), int)
        for _ in range(8):
            masks = base.action_masks() if env_id == BOTH else base.call("action_masks")
            observations, _, terminated, truncated, _ = envs.step(
                np.array([masks[0].argmax(), masks[1].argmin()])
            )
            assert_in_space(observations, envs)
            ends += np.array([terminated.tolist(), truncated.tolist()])
        assert ends.tolist() == [[0, 4], [2 if env_id == VERSUS else 1, 0]]


@pytest.mark.parametrize("name", FILMING)
def test_a_window_and_a_video(name, tmp_path, monkeypatch):
    for package in (FILMING[name], "cv2"):
        pytest.importorskip(package)
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    for env_id in (BOTH, VERSUS):
        single = gymnasium.make(env_id, render_mode="rgb_array")
        several = gymnasium.make_vec(env_id, 2, render_mode="rgb_array")
        for module, env, action in [(wrappers, single, 12), (vector, several, np.array([12, 12]))]:
            folder = tmp_path / str(len(list(tmp_path.iterdir())))
            env = getattr(module, name)(env, *([str(folder)] if name == "RecordVideo" else []))
            env.reset(seed=0)
            assert_in_space(env.step(action)[0], env)
            env.close()
            assert any(folder.glob("*.mp4")) == (name == "RecordVideo")


def test_torch_gets_tensors_and_the_same_words():
    capture = gymnasium.make(BOTH).unwrapped.rules.board.moves_by_name["A1C1"].action
    env = wrappers.NumpyToTorch(gymnasium.make(VERSUS, side="tiger"))
    env.reset(options={"position": TIGERS_WIN})
    *_, info = env.step(torch.tensor(capture))
    assert (info["winner"], info["side"]) == ("tiger", "tiger") and torch.is_tensor(info["action_mask"])

    envs = vector.NumpyToTorch(gymnasium.make_vec(BOTH, 2, autoreset_mode=AutoresetMode.SAME_STEP))
    envs.reset(options={"position": TIGERS_WIN})
    *_, infos = envs.step(torch.tensor([capture, 0]))
    assert infos["final_info"]["termination"].tolist() == ["captures", "illegal-action"]
    assert torch.is_tensor(infos["final_obs"][0])


@pytest.mark.parametrize(
    "opponent",
    ["random", "minimax:depth=2", "mcts:sims=8", "pretrained:sims=8", "perfect", "hunter", "object"],
)
def test_a_copy_plays_on_as_the_original_does(monkeypatch, opponent):
    monkeypatch.setenv("BAGHZERO_TABLE", str(small_table(SQUARE).folder))
    rules = "standard:move_limit=12" if opponent.startswith("pretrained") else SQUARE
    env = gymnasium.make(
        VERSUS, opponent=load_agent("perfect", rules) if opponent == "object" else opponent, rules=rules
    )
    _, info = env.reset(seed=1)
    info = env.step(info["action_mask"].argmax())[-1]

    def finish(env, info):
        while "termination" not in info:
            info = env.step(info["action_mask"].argmax())[-1]
        return env.unwrapped.game.moves

    copies = [copy.deepcopy(env), pickle.loads(pickle.dumps(env))]
    moves = finish(env, info)
    assert len(moves) > 2 and [finish(each, info) for each in copies] == [moves, moves]


def test_a_vector_environment_can_be_copied():
    envs = gymnasium.make_vec(BOTH, 2, max_episode_steps=1)
    envs.reset()
    for twin in (copy.deepcopy(envs), pickle.loads(pickle.dumps(envs))):
        assert twin.step([12, 1])[3].all() and [game.ply for game in twin.games] == [1, 1]
    assert [game.ply for game in envs.games] == [0, 0]
