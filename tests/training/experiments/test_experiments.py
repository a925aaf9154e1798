import json
import shutil

import numpy as np
import pytest
from places import DATA
from scipy import stats
from tiny_runs import quickly, train_tiny

from baghzero.env import Game, InputError, Position
from baghzero.training import load_config, train
from baghzero.training.config_file import format_config
from baghzero.training.experiments import plot
from baghzero.training.experiments import sweep as sweeps
from baghzero.training.experiments.compare import compare
from baghzero.training.run_folder import RunFolder

TINY = {
    "iterations": 2,
    "workers": 0,
    "network.blocks": 1,
    "search.sims": 4,
    "learner": {"window": 1, "batch_size": 32},
    "evaluation.positions": 0,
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
    refused = cli("sweep", "gumbel", *options, "--out", tmp_path / "out")
    assert refused.status == 2 and message in refused.err and not (tmp_path / "out").exists()


def test_a_sweep_resumes_and_its_replay_data_exports(cli, tmp_path):
    grid, trained = {"network.width": [8, 16]}, []

    def interrupt(iteration):
        trained.append((iteration.run_dir.name, iteration.number))
        if len(trained) == 4:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        sweeps.sweep("gumbel", grid, tmp_path, seeds=[7], overrides=TINY, quiet=True, callbacks=[interrupt])
    result = sweeps.sweep(
        "gumbel", grid, tmp_path, seeds=[7], overrides=TINY, quiet=True, callbacks=[interrupt]
    )
    narrow, wide = "network.width=8,seed=7", "network.width=16,seed=7"
    assert trained == [(narrow, 1), (narrow, 2), (wide, 1), (wide, 2), (wide, 2)]
    configs = [load_config(path / "config.toml") for path in result.finished]
    assert [(config.network.width, config.seed) for config in configs] == [(8, 7), (16, 7)]
    with pytest.raises(InputError, match="learner.reuse"):
        sweeps.sweep("gumbel", grid, tmp_path, seeds=[7], overrides=TINY | {"learner.reuse": 9})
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
    result = sweeps.sweep("gumbel", {"network.width": [8, 16]}, tmp_path, seeds=[0, 1], quiet=True)
    assert len(result.finished) == 2 and list(result.failed.values()) == ["Learning diverged."] * 2


def write_run(folder, final, *, version=1, **settings):
    (folder / "checkpoints").mkdir(parents=True)
    (folder / "config.toml").write_text(format_config(load_config("gumbel", {"iterations": 2, **settings})))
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
    assert "0.510 +- 0.114" in cli("compare", tmp_path / "1-*", "--plot", plot, "--force").out


@pytest.mark.parametrize(
    ("first", "second", "cell"),
    [
        ([100, 100], [257, 257], "+157"),
        ([0.3, 0.1 + 0.2], [0.5, 0.5], "+0.200"),
        ([100, 100], [257, 257.02], "+157.0 +- 0.1"),  # Student's t for one degree of freedom is 12.7
    ],
)
def test_no_interval_has_zero_width(tmp_path, first, second, cell):
    for blocks, values in ((1, first), (2, second)):
        for seed, value in enumerate(values):
            write_run(tmp_path / f"{blocks}-{seed}", value, seed=seed, network={"blocks": blocks})
    comparison = compare([tmp_path])
    assert comparison.report()["groups"][0]["metrics"]["match/score"]["low"] is None
    assert comparison.summary().split("\n\n")[1].endswith(f" {cell}")


def test_the_plot_has_intervals_only_where_every_seed_was_measured(tmp_path, monkeypatch):
    crossing = [{10: 0.2, 20: 0.8, 30: 0.7, 90: 0.9}, {12: 0.4, 22: 0.6, 32: 0.7, 42: 0.8}]
    for seed, curve in enumerate(crossing):
        write_run(tmp_path / str(seed), 0, seed=seed)
        rows = [
            {"version": 1, "iteration": time, "seconds": time, "core_seconds": time, "match/score": score}
            for time, score in curve.items()
        ]
        (tmp_path / f"{seed}/metrics.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    figures = []
    monkeypatch.setattr(plot, "save_figure", lambda figure, path: figures.append(figure))
    plot.save_plot(compare([tmp_path]), tmp_path / "plot.png")
    (bars,) = figures[0].axes[0].collections
    drawn = np.array([bar for bar in bars.get_segments() if len(bar)])
    half_width = 1.2706  # for two values 0.2 apart
    expected = [[(x, y - half_width), (x, y + half_width)] for x, y in ((11, 0.3), (21, 0.7))]
    assert drawn == pytest.approx(np.array(expected), abs=1e-4)


def test_compare_refuses_what_it_cannot_read(cli, tmp_path):
    assert "There is no run" in cli("compare", tmp_path).err
    write_run(tmp_path / "old", 0.5)
    assert "Did you mean 'match/score'" in cli("compare", tmp_path, "--metric", "match/scroe").err
    write_run(tmp_path / "new", 0.5, version=3)
    assert "version 3" in cli("compare", tmp_path).err


def seeds_by_group(*folders):
    return sorted([run.seed for run in group.runs] for group in compare(folders).groups)


def test_warm_starts_and_extended_runs_are_not_seeds_of_a_plain_run(tmp_path):
    with quickly():
        for seed, start in enumerate([None, None, tmp_path / "0", tmp_path / "0"]):
            train_tiny(tmp_path / str(seed), TINY | {"seed": seed}, init_from=start)
        for seed in (4, 5):
            folder = train_tiny(tmp_path / str(seed), TINY | {"seed": seed, "iterations": 1})
            train(run_dir=folder, resume=True, overrides={"iterations": 2}, quiet=True)
    for resume in tmp_path.glob("*/resume"):
        shutil.rmtree(resume)
    assert seeds_by_group(tmp_path) == [[0, 1], [2, 3], [4, 5]]


def test_rules_go_by_their_content_in_compare_and_in_sweep(tmp_path):
    rules, runs = tmp_path / "mine.toml", tmp_path / "runs"
    settings = TINY | {"rules": str(rules), "network.width": 8}
    with quickly():
        rules.write_text("captures_to_win = 3")
        sweeps.sweep("gumbel", {}, runs, seeds=[0], overrides=settings, quiet=True)
        rules.write_text("captures_to_win = 3  # a comment changes nothing")
        sweeps.sweep("gumbel", {}, runs, seeds=[0, 1], overrides=settings, quiet=True)
        rules.write_text("captures_to_win = 4")
        with pytest.raises(InputError, match="mine.toml has changed"):
            sweeps.sweep("gumbel", {}, runs, seeds=[0, 1, 2], overrides=settings, quiet=True)
        sweeps.sweep("gumbel", {}, runs, seeds=[2], overrides=settings, quiet=True)
    assert seeds_by_group(runs) == [[0, 1], [2]]
    assert "differ in rules: loss/policy" in compare([runs]).summary()


def test_other_opponents_are_not_set_side_by_side_in_silence(tmp_path):
    for seed, opponent in enumerate(["random", "minimax:depth=4"]):
        write_run(tmp_path / opponent[:3], 0.5, seed=seed, evaluation={"opponent": opponent})
    assert "evaluation.opponent: match/score" in compare([tmp_path]).report()["notes"][0]
    assert "evaluation.opponent: " not in " ".join(compare([tmp_path], ["seconds"]).notes)


def test_runs_that_stored_no_experiment_are_told_apart_as_far_as_can_be(tmp_path):
    cold, warm, bare = (shutil.copytree(DATA / "run-v1", tmp_path / name) for name in "abc")
    shutil.copy(warm / "checkpoints/00000002.safetensors", warm / "resume/initial.safetensors")
    shutil.rmtree(bare / "resume")
    comparison = compare([cold, warm, bare])
    assert [list(group.settings) for group in comparison.groups] == [["init_from"]] * 3
    assert [note for note in comparison.notes if str(bare) in note] == comparison.notes != []


def test_groups_that_differ_in_many_settings_are_named_by_their_folders(tmp_path):
    many = {"network": {"width": 8, "blocks": 2}, "search": {"sims": 5, "considered": 2}}
    for seed in (0, 1):
        write_run(tmp_path / "plain" / f"seed={seed}", 0.5, seed=seed)
        write_run(tmp_path / "other" / f"seed={seed}", 0.5, seed=seed, **many)
    write_run(tmp_path / "lone", 0.5, search={"sims": 7})
    folders = [str(tmp_path / name) for name in ("plain", "other", "lone")]
    assert {group.name for group in compare(folders).groups} == set(folders)


def test_a_copy_of_a_run_counts_once(tmp_path, caplog):
    for name, seed, value in (("a", 0, 0.4), ("b", 1, 0.6), ("copy", 1, 0.6)):
        write_run(tmp_path / name, value, seed=seed)
    (group,) = compare([tmp_path]).groups
    assert sorted(group.finals("match/score")) == [0.4, 0.6]
    assert "copy" in caplog.text and "left out" in caplog.text


def test_of_twin_runs_a_finished_one_counts(tmp_path):
    for name in "abc":
        write_run(tmp_path / name, 0.6)
        if name != "b":
            metrics = tmp_path / name / "metrics.jsonl"
            metrics.write_text(metrics.read_text().splitlines()[0])
    assert [run.path.name for run in compare([tmp_path]).groups[0].runs] == ["b"]
