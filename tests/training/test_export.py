import json

import numpy as np
import pytest
from scipy.special import softmax

from baghzero.agents.checkpoint import Checkpoint, CheckpointInfo, save_checkpoint
from baghzero.agents.neural import NeuralAgent
from baghzero.agents.settings import NetworkSettings, SearchSettings
from baghzero.arena import play_match
from baghzero.env import Game, load_rules
from baghzero.training.export import encode_games


@pytest.mark.parametrize(
    ("architecture", "sides", "rules"),
    [
        ("mlp", "shared", "standard"),
        ("conv", "separate", "aadu-puli"),
        ("patterns", "shared", "standard"),
        ("patterns", "separate", "aadu-puli"),
    ],
)
def test_onnx_runtime_gives_torchs_outputs(cli, tmp_path, monkeypatch, architecture, sides, rules):
    monkeypatch.setenv("ORT_DISABLE_TELEMETRY", "1")  # or importing it reports to its maker
    onnxruntime = pytest.importorskip("onnxruntime")
    import torch

    from baghzero.agents.network import build_network

    rules = load_rules(rules)
    width = 64 if architecture == "patterns" else 16
    settings = NetworkSettings(architecture=architecture, width=width, blocks=1, sides=sides)
    random, shaped = np.random.default_rng(0), build_network(rules, settings).weights()
    weights = {name: random.normal(0, 0.1, each.shape).astype(np.float32) for name, each in shaped.items()}
    source, exported = tmp_path / "net.safetensors", tmp_path / "net.onnx"
    save_checkpoint(source, Checkpoint(CheckpointInfo(rules, settings, SearchSettings(), 1), weights))
    assert cli("export", source, exported).status == 0

    finished = [played.game for played in play_match("random", "random", games=4, rules=rules).played]
    games = [Game(position, rules=rules) for game in finished for position in game.positions[:-1]]
    inputs, columns = encode_games(games)
    session = onnxruntime.InferenceSession(exported, providers=["CPUExecutionProvider"])
    policy, outcome = session.run(["policy_logits", "outcome_logits"], {"inputs": inputs})
    with torch.no_grad():
        expected = build_network(rules, settings, weights)(torch.from_numpy(inputs))
    np.testing.assert_allclose(policy, expected[0], atol=1e-5)
    np.testing.assert_allclose(outcome, expected[1], atol=1e-5)

    # Followed by hand, the specification leads to what the agent itself sees and says.
    spec = json.loads(session.get_modelmeta().custom_metadata_map["baghzero"])
    assert spec == json.loads((tmp_path / "net.onnx.json").read_text()) and spec["format_version"] == 1
    blocks = {block["name"]: block for block in spec["inputs"]["blocks"]}
    assert sum(block["size"] for block in blocks.values()) == inputs.shape[1]
    for row, decision in enumerate(NeuralAgent(source, sims=0).decide(games)):
        images = [
            [
                sum(1 << to for at, to in enumerate(symmetry) if pieces >> at & 1)
                for pieces in games[row].position[:2]
            ]
            for symmetry in spec["symmetries"]
        ]
        goats = inputs[row, blocks["goat"]["offset"] :][: blocks["goat"]["size"]]
        assert sum(1 << int(point) for point in np.flatnonzero(goats)) == min(images)[1]
        assert columns[row].tolist() == spec["action_images"][images.index(min(images))]
        legal = games[row].action_mask() == 1
        assert softmax(policy[row, columns[row]][legal]) == pytest.approx(decision.policy[legal], abs=1e-4)
        assert softmax(outcome[row]) == pytest.approx(decision.wdl, abs=1e-4)


@pytest.mark.parametrize(
    ("source", "name", "message"),
    [("random", "a.onnx", "no network"), (".", "a.npz", "no replay data"), (".", "a.txt", ".onnx or .npz")],
)
def test_bad_exports_are_refused(cli, tmp_path, source, name, message):
    refused = cli("export", source, tmp_path / name)
    assert refused.status == 2 and message in refused.err and not list(tmp_path.iterdir())
