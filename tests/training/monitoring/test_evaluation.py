import json
import re
import subprocess
import sys
from types import SimpleNamespace
from unittest.mock import MagicMock

import numpy as np
import pytest
from small_games import OBLONG, small_table
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from tensorboard.plugins.custom_scalar.layout_pb2 import Layout
from tensorboard.plugins.hparams.metadata import SESSION_START_INFO_TAG, parse_session_start_info_plugin_data
from tiny_runs import TINY, curve, quickly, same_weights, train_tiny

from baghzero.agents.run_layout import list_checkpoints
from baghzero.arena.grading.grades import grade
from baghzero.env import InputError, Side
from baghzero.solver import find_table
from baghzero.training import load_config, train
from baghzero.training.experiments.compare import compare
from baghzero.training.learning.learner import Learner
from baghzero.training.monitoring import evaluation
from baghzero.training.monitoring.dashboard import Dashboard
from baghzero.training.run_folder import RunFolder

WATCHED = {
    "iterations": 2,
    "play.sims": 0,
    "evaluation": {"games": 6, "sims": 0, "positions": 40, "opponent": "minimax:depth=1"},
}


@pytest.fixture(scope="module")
def watched(tmp_path_factory):
    """With the suites and the openings, and with the table if this machine has it."""
    return train_tiny(tmp_path_factory.mktemp("runs") / "watched", WATCHED)


# A new process has nothing cached, and Python tells an audit hook of every file that is opened.
BLINDFOLDED_RUNS = """
import json, os, sys
from pathlib import Path

def forbid_the_answers(event, arguments):
    if event == "open" and isinstance(arguments[0], str | Path):
        path = Path(arguments[0]).resolve()
        if path.parent.name == "data" and path.parents[2].name == "arena" or path.name == "table.json":
            raise SystemExit(f"Training read {path.name}")

sys.addaudithook(forbid_the_answers)
from baghzero.arena.grading.suites import shipped_suite
from baghzero.training import train

def peek(samples, count, context):
    return [problem.position for problem in shipped_suite()[:count]]

for preset, settings in json.loads(sys.argv[1]).items():
    train(preset, overrides=settings, run_dir=preset, quiet=True)
train(preset, overrides=settings, run_dir="peeking", quiet=True, starts=peek)
"""


def test_the_weights_are_the_same_without_the_table_the_suites_and_the_openings(watched, tmp_path):
    settings = {preset: tiny | {"iterations": 2} for preset, tiny in TINY.items()}
    command = [sys.executable, "-c", BLINDFOLDED_RUNS, json.dumps(settings)]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    # Only the last run, which shows that the test can fail, was caught.
    assert result.stderr == "Training read critical-positions.tsv\n" and (tmp_path / "peeking").exists()
    assert same_weights(tmp_path / "gumbel", watched)
    assert same_weights(tmp_path / "default", train_tiny(tmp_path / "watched", WATCHED, "default"))


def test_the_weights_are_the_same_with_hunter_as_the_opponent(tmp_path, monkeypatch):
    monkeypatch.setenv("BAGHZERO_TABLE", str(tmp_path / "no table"))
    monkeypatch.setattr("baghzero.training.planning.load_rules", lambda _: OBLONG)
    unwatched = train_tiny(tmp_path / "unwatched", {"iterations": 2})
    monkeypatch.setenv("BAGHZERO_TABLE", str(small_table(OBLONG).folder))
    changes = {"iterations": 2, "evaluation": {"games": 2, "sims": 2, "opponent": "hunter"}}
    hunted = train_tiny(tmp_path / "hunted", changes)
    assert all("match/lost_as_goat" in row for row in RunFolder(hunted).read_metrics())
    assert same_weights(hunted, unwatched)


def test_iteration_0_is_on_every_curve_of_the_evaluation_and_is_no_checkpoint(watched):
    first, *_, last = RunFolder(watched).read_metrics()
    curves = {name for name in last if re.match("grade/(?!full_search)|match/|hunter/|perfect/", name)}
    assert first["iteration"] == 0 and "grade/optimal_low" in curves
    assert ("hunter/openings_lost_as_goat" in curves) == bool(find_table())
    events = EventAccumulator(str(watched)).Reload()
    for name in curves:
        event, *_ = events.Scalars(f"intervals/{name}" if name.endswith(("_low", "_high")) else name)
        assert event.step == 0 and event.value == pytest.approx(first[name])
    assert [int(path.stem) for path in list_checkpoints(watched)] == [1, 2]
    assert compare(watched).to_frame("runs").loc[0, "grade/optimal"] == last["grade/optimal"]


def test_the_quick_grade_of_the_bare_policy_is_the_grade_command_s(watched):
    last = RunFolder(watched).read_metrics()[-1]
    report = grade(f"{watched}:sims=0")
    for end in ("", "_low", "_high"):
        assert last[f"grade/bare_policy{end}"] == report[f"optimal{end}"]
        assert last[f"grade/bare_moves_per_error{end}"] == pytest.approx(1 / (1 - report[f"optimal{end}"]))
    goat = (last["grade/goat_placement"] + last["grade/goat_sliding"]) / 2
    assert last["grade/moves_per_error_as_goat"] == pytest.approx(1 / (1 - goat))


def curves_by_chart(folder):
    """The logged curves that each chart of the Custom Scalars tab draws, by its title."""
    events = EventAccumulator(str(folder)).Reload()
    page = Layout.FromString(events.Tensors("custom_scalars__config__")[0].tensor_proto.string_val[0])
    tags, found = events.Tags()["scalars"], {}
    for chart in (chart for category in page.category for chart in category.chart):
        bands = [tag for band in chart.margin.series for tag in (band.value, band.lower, band.upper)]
        patterns = bands or chart.multiline.tag
        found[chart.title] = [tag for pattern in patterns for tag in tags if re.fullmatch(pattern, tag)]
        assert len(found[chart.title]) == len(patterns)
    return found


def test_each_chart_has_one_line_and_names_its_side(watched, tmp_path):
    charts = curves_by_chart(watched)
    assert len(charts) == 12
    for side in ("goat", "tiger"):
        titles = [title for title, (line, *_) in charts.items() if side in line]
        assert len(titles) == 3 and all(title.lower().startswith(side) for title in titles)
    assert len(curves_by_chart(train_tiny(tmp_path / "unevaluated", {"iterations": 1}))) == 5


def test_bounds_have_a_group_of_their_own_and_a_user_s_curve_is_no_bound(tmp_path):
    dashboard = Dashboard(tmp_path, load_config(), 0)
    dashboard.add_metrics(
        {"iteration": 1, "games": 8, "grade/x": 2, "grade/x_low": 1, "custom/too_high": 3}, 1
    )
    tags = EventAccumulator(str(tmp_path)).Reload().Tags()["scalars"]
    assert tags == ["totals/games", "grade/x", "intervals/grade/x_low", "custom/too_high"]


def test_restarts_within_one_second_replace_the_iterations_that_they_do_again(tmp_path):
    for session, first in enumerate((1, 3, 2)):
        dashboard = Dashboard(tmp_path, load_config(), first)
        for iteration in (first, first + 1, first + 2):
            dashboard.add_metrics({"custom/session": session}, iteration)
    events = EventAccumulator(str(tmp_path)).Reload().Scalars("custom/session")
    assert [(event.step, event.value) for event in events] == [(1, 0), (2, 2), (3, 2), (4, 2)]


def test_hparams_has_the_settings_of_the_latest_resume(tmp_path):
    folder = train_tiny(tmp_path / "run", {"iterations": 1})
    train(run_dir=folder, resume=True, overrides={"iterations": 2, "learner.reuse": 7}, quiet=True)
    content = (
        EventAccumulator(str(folder)).Reload().SummaryMetadata(SESSION_START_INFO_TAG).plugin_data.content
    )
    assert parse_session_start_info_plugin_data(content).hparams["learner.reuse"].number_value == 7


def test_a_run_stopped_in_its_first_iteration_logs_iteration_0_once(tmp_path):
    folder = tmp_path / "run"
    with pytest.MonkeyPatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("baghzero.training.session._compile_kernels", MagicMock())
        patch.setattr(Learner, "step", MagicMock(side_effect=KeyboardInterrupt))
        train_tiny(folder, {"iterations": 1, "evaluation": {"games": 2, "sims": 0}})
    with pytest.raises(InputError, match="No run has finished"):
        compare([folder])
    train(run_dir=folder, resume=True, quiet=True)
    assert [row["iteration"] for row in RunFolder(folder).read_metrics()] == [0, 1]
    assert [event.step for event in EventAccumulator(str(folder)).Reload().Scalars("match/rating")] == [0, 1]


def test_a_collapse_is_said_in_the_terminal_and_in_the_text_tab(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("baghzero.training.monitoring.alarms._MIN_ENTROPY", 99)
    folder = train("gumbel", overrides=TINY["gumbel"], run_dir=tmp_path / "run")
    [event] = EventAccumulator(str(folder)).Reload().Tensors("warnings/text_summary")
    assert capsys.readouterr().err.count(event.tensor_proto.string_val[0].decode()) == 1


def test_the_rating_keeps_rising_after_the_opponent_is_swept(tmp_path, monkeypatch):
    def play(first, second, games, **_):
        """A checkpoint sweeps minimax, and takes three points of four from an earlier checkpoint."""
        scores = [1, 1] if second.startswith("minimax") else [1, 0.5]
        played = [
            SimpleNamespace(score=score, first_side=side) for score, side in zip(scores, Side, strict=True)
        ]
        return SimpleNamespace(score=sum(scores) / 2, played=played * (games // 2))

    monkeypatch.setattr(evaluation, "play_match", play)
    monkeypatch.setattr(evaluation, "find_table", lambda _: None)
    with quickly():
        run = train_tiny(tmp_path, {"iterations": 10, "evaluation": {"checkpoints": 10, "games": 24}})
    assert np.diff(curve(run, "match/rating"))[-3:] == pytest.approx(191, abs=20)  # 75% is 191 Elo
