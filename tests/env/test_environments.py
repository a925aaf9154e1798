import copy
import pickle
import re
import warnings

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env, data_equivalence
from gymnasium.vector import AutoresetMode
from pettingzoo.test import api_test, seed_test
from places import ROOT
from test_game import SHUFFLE, SLIDING

from baghzero.agents import load_agent
from baghzero.env import (
    Game,
    IllegalMoveError,
    InputError,
    observe,
    pettingzoo_env,
    render_image,
    render_text,
)
from baghzero.env.vector_env import BaghChalVectorEnv

BOTH, VERSUS = "baghzero.env:BaghChal-v0", "baghzero.agents:BaghChalVersus-v0"
TIGERS_WIN = "TGXXT/XXXXX/XXXXX/XXXXX/TXXXT t @15 c4"  # by A1C1
GOATS_WIN = "TGGGT/GGXGG/GXXXG/GGXGG/TGGGT g @4 c0"  # by C3


def action(name):
    return Game().rules.board.moves_by_name[name].action


def started(name=BOTH, position=None, **options):
    env = gymnasium.make(name, **options).unwrapped
    env.reset(seed=0, options={"position": position})
    return env


@pytest.mark.parametrize(
    ("name", "options"),
    [
        (BOTH, {}),
        (BOTH, {"rules": "aadu-puli", "observation": "planes"}),
        (BOTH, {"dict_observation": True}),
        (VERSUS, {}),
        (VERSUS, {"dict_observation": "obs", "side": "tiger"}),
        (VERSUS, {"side": "tiger", "opponent": "random", "rules": "no-repeat"}),
        (VERSUS, {"side": "random", "opponent": "minimax:depth=1", "rules": "capture-all"}),
    ],
)
def test_gymnasium_and_sb3_checkers(name, options):
    from stable_baselines3.common.env_checker import check_env as sb3_check_env

    with warnings.catch_warnings():
        warnings.simplefilter("error", UserWarning)
        check_env(gymnasium.make(name, **options).unwrapped)
        sb3_check_env(gymnasium.make(name, **options), warn="observation" not in options)


@pytest.mark.filterwarnings("ignore:Observation (is not a NumPy|space for each)")  # said of any masked game
@pytest.mark.parametrize("options", [{}, {"rules": "aadu-puli:move_limit=20", "observation": "planes"}])
def test_pettingzoo_checkers(options):
    api_test(pettingzoo_env.env(**options), num_cycles=200)
    seed_test(lambda: pettingzoo_env.env(**options), num_cycles=100)


def test_observations():
    position = "TGXXT/XXXXX/XXXXG/XXXXX/TXXXT t @16 c2"
    flat, planes = (
        gymnasium.make(BOTH, observation=kind).reset(options={"position": position})[0]
        for kind in ("flat", "planes")
    )
    cells = np.array([list(row) for row in position.split()[0].split("/")])
    pieces, numbers = [cells == kind for kind in "TGX"], [1, 16 / 20, 2 / 5, 0]
    np.testing.assert_allclose(flat, [*np.ravel(pieces), *numbers])
    np.testing.assert_allclose(planes, [*pieces, *(np.full((5, 5), number) for number in numbers)])


@pytest.mark.parametrize("kind", ["flat", "planes"])
def test_observe_gives_what_the_environment_shows(kind):
    env = started(position=SLIDING, observation=kind)
    for move in SHUFFLE * 2:
        assert (env.step(action(move))[0] == observe(env.game, kind)).all()
    assert observe(env.game, kind).flat[-1] == 1


@pytest.mark.parametrize(("given", "key"), [(True, "observation"), ("observations", "observations")])
def test_a_dict_observation_holds_the_board_and_the_mask(given, key):
    for name in (BOTH, VERSUS):
        env = started(name, dict_observation=given)
        observation, *_, info = env.step(action("C3"))
        info["action_mask"][:] = 1  # not the same array
        assert data_equivalence(observation, {key: observe(env.game), "action_mask": env.game.action_mask()})
        envs = gymnasium.make_vec(name, 3, dict_observation=given)
        observations, _ = envs.reset(seed=0)
        assert observations in envs.observation_space and set(observations) == {key, "action_mask"}
        assert observations["action_mask"].sum(axis=1).tolist() == [21] * 3


def test_short_rows_are_centred_in_planes():
    planes = gymnasium.make(BOTH, rules="aadu-puli", observation="planes").reset()[0]
    assert np.argwhere(planes[0]).tolist() == [[0, 2], [1, 2], [1, 3]]
    assert planes[:3].sum(axis=0)[[0, 4]].tolist() == [[0, 0, 1, 0, 0, 0], [0, 1, 1, 1, 1, 0]]


@pytest.mark.parametrize("name", [BOTH, VERSUS])
@pytest.mark.parametrize(
    ("position", "move", "side"), [(TIGERS_WIN, "A1C1", "tiger"), (GOATS_WIN, "C3", "goat")]
)
def test_the_winning_move_earns_one(name, position, move, side):
    env = started(name, position, **({"side": side} if name == VERSUS else {}))
    _, *result, info = env.step(action(move))
    assert (*result, info["winner"], info["action_mask"].any()) == (1, True, False, side, False)
    with pytest.raises(gymnasium.error.ResetNeeded):
        env.step(0)


def test_a_draw_terminates_and_the_move_limit_truncates():
    for rules, moves, ends in [("standard", SHUFFLE * 2, True), ("standard:move_limit=4", SHUFFLE, False)]:
        env = started(position=SLIDING, rules=rules)
        results = [env.step(action(move))[1:4] for move in moves]
        assert results == [(0, False, False)] * (len(moves) - 1) + [(0, ends, not ends)]


def test_an_illegal_action_loses_or_raises():
    losing, raising = (started(BOTH, SLIDING, rules="no-repeat", illegal=way) for way in ("lose", "raise"))
    *legal, repeating = map(action, SHUFFLE)
    for move in legal:
        losing.step(move)[-1]["action_mask"][:] = 1  # the caller's copy, so it allows nothing
        raising.step(move)
    _, reward, terminated, _, info = losing.step(repeating)
    assert (reward, terminated, info["illegal_action"], info["winner"]) == (-1, True, True, "goat")
    assert "would repeat" in info["refusal"]
    with pytest.raises(IllegalMoveError, match="would repeat"):
        raising.step(repeating)
    assert not raising.step(action("B5C5"))[2]
    for outside in (-1, -2, 217, 2**70):
        with pytest.raises(IllegalMoveError, match="no action"):
            started().step(outside)


def test_masks_games_and_copies_follow_the_play():
    env = started()
    env.game.play("B2")  # a copy
    info = env.step(np.array(action("C3")))[-1]
    assert (info["action_mask"].dtype, env.action_masks().dtype, info["turn"]) == (np.int8, bool, 1)
    assert info["action_mask"].tolist() == env.action_masks().tolist() == env.game.action_mask().tolist()
    for twin in (copy.deepcopy(env), pickle.loads(pickle.dumps(env))):
        twin.step(action("A1B1"))
        assert list(map(str, twin.game.moves)) == ["C3", "A1B1"] and env.game.ply == 1


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: started(observation="plane"), "Did you mean 'planes'"),
        (lambda: started(illegal="ignore"), "'lose' or 'raise'"),
        (lambda: started(dict_observation="action_mask"), "dict_observation"),
        (lambda: gymnasium.make_vec(BOTH, 2, max_episode_steps=0), "max_episode_steps"),
        (lambda: started(position="TXX"), "not a position"),
        (lambda: started(position=7), "OBX"),
        (lambda: started(position="TXXXT/XXXXX/XXXXX/XXXXX/TXXXT g @15 c5"), "game is over"),
        (lambda: started().reset(options={"postion": SLIDING}), "Did you mean 'position'"),
        (lambda: started(VERSUS, side="tigers"), "Did you mean 'tiger'"),
        (lambda: started(VERSUS, opponent="minimux"), "minimax"),
        (lambda: started(VERSUS, TIGERS_WIN), "ended before the goats' first move"),
        (lambda: gymnasium.make_vec(BOTH, 0), "num_envs"),
        (lambda: gymnasium.make_vec(BOTH, 10**12), "num_envs"),
        (lambda: gymnasium.make_vec(BOTH, 2).step([1]), "2 integer actions"),
        (lambda: gymnasium.make_vec(BOTH, 2).step([1.5, 2]), "2 integer actions"),
        (lambda: gymnasium.make_vec(BOTH, 2).step([1, -1]), "Game 1: There is no action -1"),
        (lambda: render_image(Game(), size=0), "size"),
        (lambda: render_image(Game(), weights=np.ones(3)), "217 finite numbers"),
    ],
)
def test_bad_input_is_named(make, words):
    with pytest.raises(InputError, match=words):
        make()


def test_versus_charges_for_the_opponents_win():
    env = started(VERSUS, TIGERS_WIN.replace(" t ", " g "), opponent="minimax:depth=1")
    _, reward, terminated, _, info = env.step(action("C3"))
    assert (reward, terminated, info["winner"], info["illegal_action"]) == (-1, True, "tiger", False)


@pytest.mark.parametrize("side", ["goat", "tiger"])
def test_seeds_give_different_games_against_a_network_and_each_repeats(side):
    def games(opponent, seeds):
        env = gymnasium.make(VERSUS, side=side, opponent=opponent, rules="standard:move_limit=40").unwrapped
        for seed in seeds:
            player, info = load_agent("minimax:depth=2"), env.reset(seed=seed)[1]
            while "termination" not in info:
                info = env.step(player.decide([env.game])[0].move.action)[-1]
            yield env.game.moves

    first = list(games("pretrained", range(20)))
    assert len(set(first)) >= 18
    assert list(games("pretrained", [7, 3])) == [first[7], first[3]]
    assert len(set(games("pretrained:temperature=0", range(3)))) == 1


def test_the_vector_versus_environment_gives_its_masks():
    envs = gymnasium.make_vec(VERSUS, 3, side="tiger", opponent="random", autoreset_mode="SameStep")
    infos = envs.reset(seed=0)[1]
    for _ in range(30):
        masks = envs.action_masks()
        assert masks.dtype == bool and (masks == infos["action_mask"]).all() and masks.any(axis=1).all()
        infos = envs.step(masks.argmax(axis=1))[-1]


def test_versus_episodes_vary_and_follow_the_seed():
    env = gymnasium.make(VERSUS, side="random", opponent="random").unwrapped

    def episodes(seed):
        for episode in range(8):
            info = env.reset(seed=None if episode else seed)[1]
            while "termination" not in info:
                assert str(env.game.turn) == info["side"]
                info = env.step(info["action_mask"].argmax())[-1]
            yield info["side"], env.game.moves

    first = list(episodes(1))
    assert first == list(episodes(1)) != list(episodes(2))
    assert len(set(first)) == 8 and {side for side, _ in first} == {"goat", "tiger"}


@pytest.mark.parametrize("mode", AutoresetMode)
@pytest.mark.parametrize(
    ("options", "position"),
    [
        ({}, SLIDING),
        ({"rules": "no-repeat:captures_to_win=6,move_limit=30"}, SLIDING),
        ({"rules": "aadu-puli", "observation": "planes"}, None),
        ({"dict_observation": True}, SLIDING),
        ({"max_episode_steps": 9}, TIGERS_WIN),
    ],
)
def test_the_vector_environment_matches_single_ones(mode, options, position):
    native = gymnasium.make_vec(BOTH, 6, autoreset_mode=mode, **options)
    singles = gymnasium.make_vec(BOTH, 6, "sync", {"autoreset_mode": mode}, **options)
    assert isinstance(native, BaghChalVectorEnv) and native.metadata["autoreset_mode"] == mode
    assert (native.observation_space, native.action_space) == (
        singles.observation_space,
        singles.action_space,
    )

    def both(call):
        results = call(native), call(singles)
        assert data_equivalence(*results, exact=True), results
        assert (native.action_masks() == singles.call("action_masks")).all()
        return results[0]

    both(lambda envs: envs.reset(seed=0, options={"position": position}))
    rng, rewards_seen = np.random.default_rng(0), set()
    for _ in range(200):
        masks = native.action_masks() | (rng.random((6, 1)) < 0.01)  # now and then, any action at all
        actions = (masks * rng.random(masks.shape)).argmax(axis=1)
        _, rewards, terminated, truncated, _ = both(lambda envs, actions=actions: envs.step(actions))
        rewards_seen |= set(rewards)
        if mode == AutoresetMode.DISABLED and (over := terminated | truncated).any():
            both(lambda envs, over=over: envs.reset(options={"reset_mask": over, "position": position}))
    assert rewards_seen == {-1, 0, 1}
    assert [game.positions for game in native.games] == [game.positions for game in singles.get_attr("game")]


def test_a_refused_batch_changes_no_game():
    envs = gymnasium.make_vec(BOTH, 2, illegal="raise")
    envs.reset()
    with pytest.raises(IllegalMoveError, match="Game 1: A1 is illegal"):
        envs.step([action("C3"), action("A1")])
    assert [game.ply for game in envs.games] == [0, 0]


@pytest.mark.filterwarnings("ignore:.*Illegal move")
@pytest.mark.parametrize(
    ("position", "move", "rewards"),
    [(TIGERS_WIN, "A1C1", [-1, 1]), (GOATS_WIN, "C3", [1, -1]), (GOATS_WIN, "A1", [-1, 0])],
)
def test_pettingzoo_rewards(position, move, rewards):
    env, received = pettingzoo_env.env(), {}
    env.reset(options={"position": position})
    assert [env.observe(agent)["action_mask"].any() for agent in env.agents] == [
        agent == env.agent_selection for agent in env.agents
    ]
    env.step(action(move))
    for agent in env.agent_iter():
        _, received[agent], terminated, _, _ = env.last()
        assert terminated
        env.step(None)
    assert received == dict(zip(["goat_0", "tiger_0"], rewards, strict=True))


def test_text_rendering(capsys):
    env = started(position=TIGERS_WIN, render_mode="ansi")
    assert env.render().splitlines()[:3] == [
        "   A   B   C   D   E",
        "1  T---G---.---.---T",
        r"   | \ | / | \ | / |",
    ]
    started(position=TIGERS_WIN, render_mode="human").step(action("A1C1"))
    assert capsys.readouterr().out.endswith("Tigers win by captures. 15 in hand, 5/5 captured.\n\n")
    game = Game(rules="aadu-puli", moves=["F4"])
    words = render_text(game).replace("-", " ").split()
    assert [word[-2:] for word in words if word[-2:] in game.rules.board.point_names] == list(
        game.rules.board.point_names
    )
    assert {word for word in words if ":" in word} == {"T:A1", "T:C2", "T:D2", "G:F4"}


@pytest.mark.parametrize(("rules", "tigers"), [("standard", 4), ("aadu-puli", 3)])
def test_pictures_show_the_pieces_and_the_policy(rules, tigers):
    from scipy import ndimage

    def blobs(marked):
        return ndimage.label(ndimage.binary_opening(ndimage.binary_fill_holes(marked), iterations=4))[1]

    env = started(rules=rules, render_mode="rgb_array")
    env.step(12)
    frame = env.render()
    assert (frame.shape, frame.dtype) == ((480, 480, 3), np.uint8)
    red, _, blue = frame.astype(int).transpose(2, 0, 1)
    assert blobs((red > 200) & (blue < 50)) == tigers and blobs(blue > 240) == 1
    weights = np.zeros(env.action_space.n)
    weights[[7, 17]] = 0.5
    red, _, blue = np.array(render_image(Game(rules=rules), weights=weights), int).transpose(2, 0, 1)
    assert blobs(blue > red + 50) == 2


def test_the_code_in_the_manuals_runs():
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs/environments.md").read_text("utf-8"), re.S)
    names = {}
    exec("\n".join(blocks), names)
    assert names["observations"].shape == (1024, 7, 5, 5) and names["env"].unwrapped.game.outcome
