import csv
import json
import linecache
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
from places import DATA
from scipy import stats
from tiny_runs import quickly, same_weights, train_tiny

from baghzero.arena import grade
from baghzero.env import Game, InputError, Position
from baghzero.training import compare, load_config, sweep, train
from baghzero.training.config_file import flatten, format_config
from baghzero.training.experiments import sweep as sweeps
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
        sweep("gumbel", grid, tmp_path, seeds=[7], overrides=TINY, quiet=True, callbacks=[interrupt])
    result = sweep("gumbel", grid, tmp_path, seeds=[7], overrides=TINY, quiet=True, callbacks=[interrupt])
    narrow, wide = "network.width=8,seed=7", "network.width=16,seed=7"
    assert trained == [(narrow, 1), (narrow, 2), (wide, 1), (wide, 2), (wide, 2)]
    configs = [load_config(f"{run}/config.toml") for run in result.to_frame("runs").run]
    assert [(config.network.width, config.seed) for config in configs] == [(8, 7), (16, 7)]
    with pytest.raises(InputError, match="learner.reuse"):
        sweep("gumbel", grid, tmp_path, seeds=[7], overrides=TINY | {"learner.reuse": 9})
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


@pytest.fixture
def pretend_to_train(monkeypatch):
    """A run's score is its width over 1,000, and one of width 8 diverges."""

    def train(settings, run_dir, **options):
        if (width := settings.network.width) == 8:
            raise InputError("Learning diverged.")
        write_run(run_dir, width / 1000, seed=settings.seed, network={"width": width})

    monkeypatch.setattr(sweeps, "train", train)


def test_one_failed_run_does_not_stop_a_sweep(tmp_path, pretend_to_train):
    result = sweep("gumbel", {"network.width": [8, 16]}, tmp_path, seeds=2, quiet=True)
    assert len(result.to_frame("runs")) == 2 and list(result.failed.values()) == ["Learning diverged."] * 2
    assert "network.width=8,seed=1 failed: Learning diverged." in str(result)
    with pytest.raises(InputError, match="No run finished.*diverged"):
        sweep("gumbel", {"network.width": [8]}, tmp_path, quiet=True)


@pytest.mark.parametrize("widths", ["64,128", "128,64"])
def test_sweep_and_compare_subtract_the_same_group(cli, tmp_path, pretend_to_train, widths):
    swept = cli("sweep", "gumbel", "--grid", f"network.width={widths}", "--out", tmp_path, "--json")
    compared = cli("compare", tmp_path, "--json", "--plot", tmp_path / "plot.png")
    assert swept.out == compared.out
    assert json.loads(swept.out)["groups"][1]["differences"]["match/score"]["mean"] == pytest.approx(0.064)


CELL = """
import os
from baghzero.training import default_targets

def targets(trajectories, context):
    context.log("process", os.getpid())
    return default_targets(trajectories, context)
"""


def test_runs_side_by_side_and_in_an_array_equal_those_in_turn(cli, tmp_path, monkeypatch):
    grid, settings = {"network.width": [8, 16]}, [f"--set={k}={v}" for k, v in flatten(TINY).items()]
    command = ["sweep", "gumbel", "--grid=network.width=8,16", "--seeds=1", *settings]
    with quickly():
        sweep("gumbel", grid, tmp_path / "turn", seeds=1, overrides=TINY, quiet=True)
        for task in (1, 0):
            assert cli(*command, "--out", tmp_path / "array", "--task", task).status == 0
            assert len(list((tmp_path / "array").iterdir())) == 2 - task
    assert "--task is from 0 to 1" in cli(*command, "--out", tmp_path / "array", "--task", 2).err

    # As IPython runs a cell: its source is in no file, but in the cache of lines.
    monkeypatch.setitem(linecache.cache, "/cell.py", (len(CELL), None, CELL.splitlines(True), "/cell.py"))
    exec(compile(CELL, "/cell.py", "exec"), cell := {"__name__": "__main__"})
    for _ in range(2):  # the second time, it must know its own part again
        side = sweep(
            "gumbel", grid, tmp_path / "side", seeds=1, overrides=TINY, jobs=2, targets=cell["targets"]
        )
    assert len({os.getpid(), *side.to_frame("runs")["custom/process"]}) == 3
    for name in ("network.width=8,seed=0", "network.width=16,seed=0"):
        assert all(same_weights(tmp_path / "turn" / name, tmp_path / way / name) for way in ("array", "side"))


def write_log(folder, scores):
    """The curve of a learner that is not ours, from its score at each count of core-seconds."""
    folder.mkdir(parents=True)
    rows = [
        {"iteration": n, "core_seconds": n, "samples": 10 * n, "match/score": y} for n, y in scores.items()
    ]
    (folder / "metrics.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))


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
    assert "core-seconds" in plot.read_text() and "network.blocks=2" in plot.read_text()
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
    assert comparison.report["groups"][0]["metrics"]["match/score"]["low"] is None
    assert str(comparison).split("\n\n")[1].endswith(f" {cell}")


def test_the_plot_has_intervals_only_where_every_seed_was_measured(tmp_path):
    crossing = [{10: 0.2, 20: 0.8, 30: 0.7, 90: 0.9}, {12: 0.4, 22: 0.6, 32: 0.7, 42: 0.8}]
    for seed, curve in enumerate(crossing):
        write_log(tmp_path / f"seed={seed}", curve)
    (bars,) = compare(tmp_path).plot().axes[0].collections
    half_width = 1.2706  # for two values 0.2 apart
    expected = [[(x, y - half_width), (x, y + half_width)] for x, y in ((11, 0.3), (21, 0.7))]
    assert np.array(bars.get_segments()) == pytest.approx(np.array(expected), abs=1e-4)


def test_compare_refuses_what_it_cannot_read(cli, tmp_path):
    assert "There is no run" in cli("compare", tmp_path).err
    write_run(tmp_path / "old", 0.5)
    assert "Did you mean 'match/score'" in cli("compare", tmp_path, "--metric", "match/scroe").err
    write_run(tmp_path / "new", 0.5, version=3)
    assert "version 3" in cli("compare", tmp_path).err


def seeds_by_group(*folders):
    return sorted(group["seeds"] for group in compare(folders).report["groups"])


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
        sweep("gumbel", {}, runs, seeds=[0], overrides=settings, quiet=True)
        rules.write_text("captures_to_win = 3  # a comment changes nothing")
        sweep("gumbel", {}, runs, seeds=[0, 1], overrides=settings, quiet=True)
        rules.write_text("captures_to_win = 4")
        with pytest.raises(InputError, match="mine.toml has changed"):
            sweep("gumbel", {}, runs, seeds=[0, 1, 2], overrides=settings, quiet=True)
        sweep("gumbel", {}, runs, seeds=[2], overrides=settings, quiet=True)
    assert seeds_by_group(runs) == [[0, 1], [2]]
    assert "differ in rules: loss/policy" in str(compare(runs))


def test_other_opponents_are_not_set_side_by_side_in_silence(tmp_path):
    for seed, opponent in enumerate(["random", "minimax:depth=4"]):
        write_run(tmp_path / opponent[:3], 0.5, seed=seed, evaluation={"opponent": opponent})
    assert "evaluation.opponent: match/score" in compare([tmp_path]).report["notes"][0]
    assert "evaluation.opponent: " not in " ".join(compare([tmp_path], ["seconds"]).report["notes"])


def test_runs_that_stored_no_experiment_are_told_apart_as_far_as_can_be(tmp_path):
    cold, warm, bare = (shutil.copytree(DATA / "run-v1", tmp_path / name) for name in "abc")
    shutil.copy(warm / "checkpoints/00000002.safetensors", warm / "resume/initial.safetensors")
    shutil.rmtree(bare / "resume")
    report = compare([cold, warm, bare]).report
    assert [list(group["settings"]) for group in report["groups"]] == [["init_from"]] * 3
    assert [note for note in report["notes"] if str(bare) in note] == report["notes"] != []


def test_groups_that_differ_in_many_settings_are_named_by_their_folders(tmp_path):
    many = {"network": {"width": 8, "blocks": 2}, "search": {"sims": 5, "considered": 2}}
    for seed in (0, 1):
        write_run(tmp_path / "plain" / f"seed={seed}", 0.5, seed=seed)
        write_run(tmp_path / "other" / f"seed={seed}", 0.5, seed=seed, **many)
    write_run(tmp_path / "lone", 0.5, search={"sims": 7})
    folders = [str(tmp_path / name) for name in ("plain", "other", "lone")]
    assert list(compare(folders).groups) == folders


def test_a_copy_of_a_run_counts_once(tmp_path, caplog):
    for name, seed, value in (("a", 0, 0.4), ("b", 1, 0.6), ("copy", 1, 0.6)):
        write_run(tmp_path / name, value, seed=seed)
    assert list(compare(tmp_path).to_frame("runs")["match/score"]) == [0.4, 0.6]
    assert "copy" in caplog.text and "left out" in caplog.text


def test_of_twin_runs_a_finished_one_counts(tmp_path):
    for name in "abc":
        write_run(tmp_path / name, 0.6)
        if name != "b":
            metrics = tmp_path / name / "metrics.jsonl"
            metrics.write_text(metrics.read_text().splitlines()[0])
    assert [run.path.name for run in compare(tmp_path).groups["all runs"]] == ["b"]


SCORES = {"network.blocks=1": [0.50, 0.56, 0.47], "network.blocks=2": [0.70, 0.61, 0.66, 0.75]}


@pytest.fixture
def two_groups(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for blocks, values in enumerate(SCORES.values(), 1):
        for seed, value in enumerate(values):
            write_run(tmp_path / "runs" / f"{blocks}-{seed}", value, seed=seed, network={"blocks": blocks})
    return "runs"


@pytest.mark.parametrize(("baseline", "other"), [list(SCORES), list(SCORES)[::-1]])
def test_a_frame_has_scipy_s_numbers_with_either_baseline(two_groups, baseline, other):
    frame = compare(two_groups, baseline=baseline).to_frame().set_index("group")
    for name, values in SCORES.items():
        interval = stats.t.interval(0.95, len(values) - 1, np.mean(values), stats.sem(values))
        assert list(frame.loc[name, ["mean", "low", "high"]]) == pytest.approx([np.mean(values), *interval])
    welch = stats.ttest_ind(SCORES[other], SCORES[baseline], equal_var=False).confidence_interval()
    changes = frame[["difference", "difference_low", "difference_high"]]
    assert list(changes.loc[other]) == pytest.approx([np.mean(welch), *welch])
    assert changes.loc[baseline].isna().all()


def test_a_threshold_s_cost_has_no_mean_unless_every_seed_reached_it(tmp_path):
    for seed, (fast, slow) in enumerate([({1: 0.2, 2: 0.9, 3: 0.7}, {5: 0.9}), ({4: 0.8, 6: 0.9}, {5: 0.7})]):
        write_log(tmp_path / f"fast,seed={seed}", fast)
        write_log(tmp_path / f"slow,seed={seed}", slow)
    report = compare(tmp_path, ["match/score>=0.8", "match/score <= 0.9"], x="samples").report
    fast, slow = (group["metrics"] for group in report["groups"])
    assert (fast["match/score>=0.8"]["values"], fast["match/score <= 0.9"]["values"]) == ([20, 40], [10, 40])
    assert slow["match/score>=0.8"] is None
    assert report["notes"] == [f"1 of the 2 runs of {tmp_path / 'slow'} never reached match/score>=0.8."]


def test_another_learner_s_curves_are_drawn_beside_a_run_s(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_run(tmp_path / "ours", 0.5)
    for seed in (3, 7):
        write_log(tmp_path / f"ppo/seed={seed}", {0: 0, 5: seed / 10})
    ours, theirs = json.loads(cli("compare", "ours", "ppo", "--json").out)["groups"]
    assert (ours["name"], theirs["name"], theirs["seeds"]) == ("baghzero", "ppo", [3, 7])
    assert theirs["curves"]["match/score"] == [[[0, 0], [5, 0.3]], [[0, 0], [5, 0.7]]]
    assert "'samples' is no x axis in ours" in cli("compare", "ours", "ppo", "--x", "samples").err

    figure = compare(["ours", "ppo"], ["match/score", "iteration"], labels={"ppo": "PPO"}).plot(log_x=True)
    assert [(axes.get_ylabel(), axes.get_xscale()) for axes in figure.axes] == [
        ("match/score", "log"),
        ("iteration", "log"),
    ]
    assert [text.get_text() for text in figure.legends[0].texts] == ["baghzero", "PPO"]
    assert figure.axes[0].lines[-1].get_xydata().tolist() == [[5, 0.5]]
    first, second = figure.legends[0].get_lines()
    assert first.get_linestyle() != second.get_linestyle() and first.get_marker() != second.get_marker()


def test_a_table_holds_the_final_suite_s_grade(tmp_path):
    with quickly():
        run = train_tiny(tmp_path, TINY | {"play.sims": 0})
    (optimal,) = compare(run, ["final_suite"], workers=0).to_frame()["mean"]
    assert optimal == grade(str(run), suite="final")["optimal"]


LABELS = ["--label", r"network.blocks=1=[a]_b 5% & $c^2 <\d>", "--label", "network.blocks=2=-1+2"]


def test_labels_stay_text_in_every_output(cli, two_groups, tmp_path):
    done = cli("compare", two_groups, *LABELS, "--baseline=-1+2", "--table=a.tex", "--plot=a.pdf")
    assert "minus -1+2" in done.out
    label = r"{[}a]\_b 5\% \& \$c\textasciicircum{}2 $<$\textbackslash{}d$>$"
    assert rf"{label} & $3$ & $4$ & $0.510 \pm 0.114$ \\" in (tmp_path / "a.tex").read_text().splitlines()
    pdf = (tmp_path / "a.pdf").read_bytes()
    assert b"/FontFile2" in pdf and b"/Type3" not in pdf and b"/MediaBox [ 0 0 234 " in pdf

    comparison = compare(two_groups, labels={"network.blocks=1": "=1+1", "network.blocks=2": "<b>"})
    comparison.save_table("a.csv")
    first, _ = csv.DictReader((tmp_path / "a.csv").read_text().splitlines())
    assert (first["group"], float(first["mean"]), first["difference"]) == ("'=1+1", pytest.approx(0.51), "")
    assert "&lt;b&gt;" in (page := comparison._repr_html_()) and "<b>" not in page


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs LaTeX")
def test_the_latex_table_compiles(cli, two_groups, tmp_path):
    cli("compare", two_groups, *LABELS, "--metric=match/score>=0.6", "--metric=core_seconds", "--table=a.tex")
    paper = r"\documentclass{article}\usepackage{booktabs}\begin{document}\input{a}\end{document}"
    (tmp_path / "paper.tex").write_text(paper)
    done = subprocess.run(["pdflatex", "-interaction=nonstopmode", "paper"], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


def test_a_notebook_s_backend_breaks_no_command(two_groups, tmp_path):
    script = """
from baghzero.cli import main
main(["compare", "runs"])
main(["tournament", "random", "minimax:depth=1", "--games=2", "--workers=0", "--out=."])
"""
    # Jupyter sets a backend that matplotlib refuses wherever matplotlib-inline is not installed.
    variables = os.environ | {"MPLBACKEND": "missing_inline_backend"}
    done = subprocess.run([sys.executable, "-c", script], env=variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert (tmp_path / "compare.png").exists() and (tmp_path / "ratings.png").exists()
