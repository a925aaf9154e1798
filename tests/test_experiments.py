import json

import numpy as np
import pytest
from scipy import stats
from scipy.special import softmax

from baghzero.agents.checkpoint import Checkpoint, CheckpointInfo, save_checkpoint
from baghzero.agents.neural import NeuralAgent
from baghzero.agents.settings import NetworkSettings, SearchSettings
from baghzero.arena import play_match
from baghzero.env import Game, InputError, Position, load_rules
from baghzero.training import load_config
from baghzero.training import sweep as sweeps
from baghzero.training.config_file import format_config
from baghzero.training.export import encode_games
from baghzero.training.run_folder import RunFolder

TINY = {
    "iterations": 2,
    "workers": 1,
    "selfplay.games": 4,
    "selfplay.max_plies": 6,
    "evaluation.games": 0,
    "evaluation.checkpoints": 1,
    "evaluation.sims": 0,
}


def test_grids_are_read_as_people_write_them():
    grid = sweeps.parse_grid(["Network.Width = [8, 16]", 'rules=no-repeat,"standard:a=1,b=2"', "x=1e-3,true"])
    assert grid == {"network.width": [8, 16], "rules": ["no-repeat", "standard:a=1,b=2"], "x": [0.001, True]}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--grid", "network.width"], "Write it like"),
        (["--grid", "network.widht=8,16"], "network.width"),
        (["--grid", "network.width=8,-1"], "network.width = -1"),
        (["--grid", "rules=standard,chess"], "chess"),
        (["--grid", "seed=1,2"], "--seeds"),
        (["--grid", "network.width=8", "--set", "network.width=4"], "Keep one"),
        (["--grid", "network.width=" + ",".join(map(str, range(1, 99))), "--seeds", 999], "97,902 runs"),
    ],
)
def test_a_bad_sweep_is_refused_before_any_run(cli, tmp_path, options, message):
    refused = cli("sweep", "smoke", *options, "--out", tmp_path / "out")
    assert refused.status == 2 and message in refused.err and not (tmp_path / "out").exists()


def test_a_sweep_resumes_and_its_replay_data_exports(cli, tmp_path, monkeypatch):
    grid, commit, commits = {"network.width": [8, 16]}, RunFolder.commit, []

    def commit_until_interrupted(folder, ledger, *rest):
        commits.append((folder.path.name, ledger.iteration))
        if len(commits) == 4:
            raise KeyboardInterrupt
        commit(folder, ledger, *rest)

    monkeypatch.setattr(RunFolder, "commit", commit_until_interrupted)
    with pytest.raises(KeyboardInterrupt):
        sweeps.sweep("smoke", grid, tmp_path, seeds=[7], overrides=TINY, quiet=True)
    result = sweeps.sweep("smoke", grid, tmp_path, seeds=[7], overrides=TINY, quiet=True)
    narrow, wide = "network.width=8,seed=7", "network.width=16,seed=7"
    assert commits == [(narrow, 1), (narrow, 2), (wide, 1), (wide, 2), (wide, 2)]
    configs = [load_config(path / "config.toml") for path in result.finished]
    assert [(config.network.width, config.seed) for config in configs] == [(8, 7), (16, 7)]
    with pytest.raises(InputError, match="learner.reuse"):
        sweeps.sweep("smoke", grid, tmp_path, seeds=[7], overrides={**TINY, "learner.reuse": 9})
    report = json.loads(cli("compare", tmp_path, "--json", "--plot", tmp_path / "plot.png").out)
    assert {group["name"] for group in report["groups"]} == {"network.width=8", "network.width=16"}

    assert cli("export", tmp_path / wide, tmp_path / "replay.npz").status == 0
    with np.load(tmp_path / "replay.npz", allow_pickle=False) as data:
        assert data["format_version"] == 1
        assert len(data["value"]) == RunFolder(tmp_path / wide).read_metrics()[-1]["samples"]
        assert data["policy"].sum(axis=1) == pytest.approx(1, abs=0.05)
        for position, actions in zip(data["positions"], data["actions"], strict=True):
            legal = {move.name for move in Game(Position(*position)).legal_moves()}
            assert set(data["action_names"][actions[actions >= 0]]) <= legal


def test_one_failed_run_does_not_stop_a_sweep(tmp_path, monkeypatch):
    def train(settings, **options):
        if settings.network.width == 8:
            raise InputError("Learning diverged.")

    monkeypatch.setattr(sweeps, "train", train)
    result = sweeps.sweep("smoke", {"network.width": [8, 16]}, tmp_path, seeds=[0, 1], quiet=True)
    assert len(result.finished) == 2 and list(result.failed.values()) == ["Learning diverged."] * 2


def write_run(folder, final, *, version=1, **settings):
    (folder / "checkpoints").mkdir(parents=True)
    (folder / "config.toml").write_text(format_config(load_config("smoke", {"iterations": 2, **settings})))
    totals = [{"version": version, "iteration": n, "seconds": n, "core_seconds": 2 * n} for n in (1, 2)]
    rows = [row | {"match/score": score} for row, score in zip(totals, (0.1, final), strict=True)]
    (folder / "metrics.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))


def test_compare_groups_over_seeds_and_agrees_with_scipy(cli, tmp_path):
    finals = {1: [0.50, 0.56, 0.47], 2: [0.70, 0.61, 0.66, 0.75], 3: [0.4]}
    for blocks, values in finals.items():
        for seed, value in enumerate(values):
            write_run(tmp_path / f"{blocks}-{seed}", value, seed=seed, network={"blocks": blocks})
    plot = tmp_path / "plot.svg"
    first, second, lone = json.loads(cli("compare", tmp_path, "--json", "--plot", plot).out)["groups"]
    assert (second["name"], second["seeds"], second["core_seconds"]) == ("network.blocks=2", [0, 1, 2, 3], 4)
    mean, difference = first["metrics"]["match/score"], second["differences"]["match/score"]
    assert (mean["low"], mean["high"]) == pytest.approx(stats.ttest_1samp(finals[1], 0).confidence_interval())
    welch = stats.ttest_ind(finals[2], finals[1], equal_var=False).confidence_interval()
    assert (difference["low"], difference["high"]) == pytest.approx(welch)
    assert lone["metrics"]["match/score"]["low"] is None
    assert "core-seconds" in plot.read_text() and "network.blocks=2 (4 seeds)" in plot.read_text()
    assert "0.510 +- 0.114" in cli("compare", tmp_path / "1-*", "--plot", plot).out


def test_compare_refuses_what_it_cannot_read(cli, tmp_path):
    assert "There is no run" in cli("compare", tmp_path).err
    write_run(tmp_path / "old", 0.5)
    assert "Did you mean 'match/score'" in cli("compare", tmp_path, "--metric", "match/scroe").err
    write_run(tmp_path / "new", 0.5, version=2)
    assert "version 2" in cli("compare", tmp_path).err


@pytest.mark.parametrize(("architecture", "rules"), [("mlp", "standard"), ("conv", "aadu-puli")])
def test_onnx_runtime_gives_torchs_outputs(cli, tmp_path, monkeypatch, architecture, rules):
    monkeypatch.setenv("ORT_DISABLE_TELEMETRY", "1")  # or importing it reports to its maker
    onnxruntime = pytest.importorskip("onnxruntime")
    import torch

    from baghzero.agents.network import build_network

    rules, settings = load_rules(rules), NetworkSettings(architecture=architecture, width=16, blocks=1)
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
