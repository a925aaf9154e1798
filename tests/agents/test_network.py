import json
import struct

import numpy as np
import pytest
import torch
from safetensors.numpy import save_file

from baghzero.agents import load_agent
from baghzero.agents.checkpoint import Checkpoint, CheckpointInfo, load_checkpoint, save_checkpoint
from baghzero.agents.features import PLANES, InputLayout
from baghzero.agents.inference.evaluators import make_evaluator, resolve_device
from baghzero.agents.inference.torch_evaluator import TorchEvaluator
from baghzero.agents.mlp_weights import mlp_sharing
from baghzero.agents.network import build_network
from baghzero.agents.search.memory import Leaves, max_moves
from baghzero.agents.settings import NetworkSettings, SearchSettings
from baghzero.env import Game, InputError, Position, Rules, load_rules

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")
SMALL = NetworkSettings(architecture="mlp", width=16, blocks=1)


def random_network(rules, settings):
    torch.manual_seed(0)
    network = build_network(rules, settings)
    for parameter in network.parameters():
        torch.nn.init.normal_(parameter, std=0.1)
    return network


def random_games(rules, count):
    rng, game, games = np.random.default_rng(0), Game(rules=rules), []
    while len(games) < count:
        game = game.after(rng.choice(game.legal_moves()))
        game = Game(rules=rules) if game.outcome else game
        games.append(game)
    return games


def assert_matches_forward(evaluator, network, rules, tolerance):
    games = random_games(rules, 150)
    leaves = Leaves.allocate(len(games), max_moves(rules))
    legal = [[move.action for move in game.legal_moves()] for game in games]
    for row, game in enumerate(games):
        leaves.positions[row], leaves.action_counts[row] = game.position, len(legal[row])
        leaves.actions[row, : len(legal[row])] = legal[row]
    evaluator.evaluate(leaves, len(games))
    with torch.no_grad():
        logits, outcome = network.for_search(torch.from_numpy(InputLayout(rules).encode(leaves.positions)))
    np.testing.assert_allclose(leaves.outcomes, outcome, atol=tolerance)
    for row, actions in enumerate(legal):
        np.testing.assert_allclose(leaves.logits[row, : len(actions)], logits[row, actions], atol=tolerance)


def test_features_of_a_position_worked_out_on_paper():
    game = Game("TGGXT/GGXXX/GXGTG/XXXGG/TGXGX g @8 c1")
    layout = InputLayout(game.rules)
    bits = layout.encode(np.array([game.position]))[0]
    names = np.array(game.rules.board.point_names)
    planes = {
        name: " ".join(names[plane > 0])
        for name, plane in zip(PLANES, bits[:250].reshape(-1, 25), strict=True)
    }
    assert planes["tiger"] == "A1 E1 D3 A5"
    assert planes["goat that a tiger could capture"] == "C3 B5"
    assert planes["point on which a capture would land"] == "B3 C5"
    assert planes["goat whose leaving would let a tiger capture another"] == "C1 A3 C3 D5"
    assert planes["empty point that a tiger could step to"] == "D1 D2 E2 A4 B4"
    assert planes["empty point on which a goat could be captured"] == "D2"
    assert planes["empty point that no tiger can walk to"] == "E5"
    assert planes["tiger that cannot move"] == "A1"
    counts = np.split(bits[250:], np.cumsum(list(layout.counts.values()))[:-1])
    assert [np.flatnonzero(count).tolist() for count in counts] == [[0], [8], [1], [8], [2], [1], [6]]


@pytest.mark.parametrize(
    ("name", "width", "blocks"), [("standard", 128, 2), ("aadu-puli", 70, 1), ("capture-all", 9, 0)]
)
@pytest.mark.parametrize(("precision", "tolerance"), [("float32", 1e-4), ("int16", 0.02)])
def test_compiled_mlp_gives_torch_s_outputs(name, width, blocks, precision, tolerance):
    rules, settings = load_rules(name), NetworkSettings(architecture="mlp", width=width, blocks=blocks)
    network = random_network(rules, settings)
    evaluator = make_evaluator(rules, settings, network.weights(), precision=precision)
    assert_matches_forward(evaluator, network, rules, tolerance)


def test_int16_sums_do_not_overflow_when_every_weight_is_the_largest():
    network = build_network(Rules(), settings := NetworkSettings(architecture="mlp", width=128, blocks=1))
    for name, parameter in network.named_parameters():
        torch.nn.init.constant_(parameter, 3.0 if "trunk" in name else 1e-9)
    evaluator = make_evaluator(Rules(), settings, network.weights(), precision="int16")
    assert_matches_forward(evaluator, network, Rules(), 0.06)  # of outputs near 3.5


def test_an_equivariant_checkpoint_stores_each_weight_once_and_comes_back_whole(tmp_path):
    settings = NetworkSettings(architecture="mlp", width=64, blocks=2)
    network = random_network(Rules(), settings)
    unshared = write_checkpoint(tmp_path / "unshared.safetensors", settings, network.weights())
    sharing = mlp_sharing(Rules(), settings, 8)
    dense = {name: sharing[name].spread(sharing[name].fold(each)) for name, each in network.weights().items()}
    shared = write_checkpoint(tmp_path / "shared.safetensors", settings, dense)
    assert shared.stat().st_size < unshared.stat().st_size / 6
    np.testing.assert_equal(load_checkpoint(shared).weights, dense)


def test_a_sure_win_in_thirty_plies_reads_as_a_win(tmp_path):
    weights = {name: 0 * array for name, array in random_network(Rules(), SMALL).weights().items()}
    weights["outcome.bias"][:] = np.log([0.99**30, 1 - 0.99**30, 1e-9])
    weights["delay.bias"][:] = 1 - 0.99**30
    decision = load_agent(f"{write_checkpoint(tmp_path / 'a.safetensors', SMALL, weights)}:sims=0").decide(
        [Game()]
    )[0]
    assert decision.wdl == pytest.approx((1, 0, 0), abs=1e-5)
    assert decision.value == pytest.approx(0.99**30, abs=1e-5)
    outcome = build_network(Rules(), SMALL, weights)(torch.zeros(1, InputLayout(Rules()).size))[1]
    assert outcome.softmax(1)[0].tolist() == pytest.approx([1, 0, 0], abs=1e-5)


@pytest.mark.parametrize("architecture", ["mlp", "conv"])
@pytest.mark.parametrize("name", ["standard", "aadu-puli"])
def test_the_torch_evaluator_picks_each_leaf_s_own_logits(name, architecture):
    rules = load_rules(name)
    network = random_network(rules, NetworkSettings(architecture=architecture, width=8, blocks=1))
    assert_matches_forward(TorchEvaluator(network, "cpu"), network, rules, 1e-4)


@needs_cuda
@pytest.mark.parametrize("architecture", ["mlp", "conv", "patterns"])
def test_a_gpu_gives_the_cpu_s_outputs(architecture):
    settings = NetworkSettings(architecture=architecture, width=64, blocks=1)
    network = random_network(Rules(), settings)
    assert_matches_forward(
        make_evaluator(Rules(), settings, network.weights(), "cuda"), network, Rules(), 0.03
    )


def test_a_missing_device_is_refused_by_name():
    missing = "mps" if torch.cuda.is_available() else "cuda"
    with pytest.raises(InputError, match=f"no {missing} device"):
        resolve_device(missing)


def test_a_gpu_is_chosen_by_its_number_and_becomes_the_current_one(monkeypatch):
    current = []
    monkeypatch.setattr(torch.cuda, "set_device", current.append)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    assert [resolve_device(name) for name in ("auto", "cuda", "cuda:1")] == ["cuda:0", "cuda:0", "cuda:1"]
    assert current == ["cuda:1"]
    with pytest.raises(InputError, match="no cuda:2 device.*cuda:1"):
        resolve_device("cuda:2")


def write_checkpoint(path, settings=SMALL, weights=None):
    weights = weights or random_network(Rules(), SMALL).weights()
    info = CheckpointInfo(Rules(), settings, SearchSettings(algorithm="gumbel", sims=20), 3)
    save_checkpoint(path, Checkpoint(info, weights))
    return path


def test_a_checkpoint_plays_symmetric_positions_alike_and_reports_its_search(tmp_path):
    agent = load_agent(str(write_checkpoint(tmp_path / "a.safetensors")) + ":proofs=false")
    game = Game(moves=["B1", "E1D2", "B3"])
    image = game.rules.board.symmetries[3]
    turned = [
        sum(1 << image[point] for point in range(25) if bits >> point & 1) for bits in game.position[:2]
    ]
    first, second = agent.decide([game, Game(Position(*turned, *game.position[2:]))])
    assert first.wdl == pytest.approx(second.wdl)
    assert image[first.move.target] == second.move.target
    assert first.visits.sum() == 20
    assert first.policy[game.action_mask() > 0].sum() == pytest.approx(1)
    assert Game(moves=[*game.moves, *first.line]).moves[3] == first.move


def test_damaged_and_foreign_files_are_refused_by_name(tmp_path):
    whole = write_checkpoint(tmp_path / "whole.safetensors").read_bytes()
    save_file({"weight": np.zeros(3)}, tmp_path / "foreign")
    contents = {
        "empty": b"",
        "truncated": whole[:-10],
        "flipped": whole[:-9] + bytes([whole[-9] ^ 1]) + whole[-8:],
        "retuned": whole.replace(b'sims\\": 20', b'sims\\": 21'),
        "newer": whole.replace(b'format_version\\": 3', b'format_version\\": 9'),
        "pickled": b"\x80\x04cos\nsystem\n.",
        "huge-header": struct.pack("<Q", 1 << 60) + json.dumps({}).encode(),
    }
    for name, content in contents.items():
        (tmp_path / name).write_bytes(content)
    for name in [*contents, "foreign", "absent"]:
        with pytest.raises(InputError, match=name):
            load_checkpoint(tmp_path / name)


def test_a_checkpoint_for_other_rules_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"a\.safetensors was trained for other rules \(standard\)"):
        load_agent(str(write_checkpoint(tmp_path / "a.safetensors")), "capture-all")


@pytest.mark.parametrize("architecture", ["mlp", "conv", "patterns", "os.system"])
def test_metadata_cannot_ask_for_an_enormous_or_unknown_network(tmp_path, architecture):
    settings = NetworkSettings(architecture=architecture, width=2048, blocks=32)
    with pytest.raises(InputError, match="greedy|tables would take"):
        load_agent(str(write_checkpoint(tmp_path / "greedy.safetensors", settings)))
