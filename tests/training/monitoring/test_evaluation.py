import re
from types import SimpleNamespace
from unittest.mock import MagicMock

import numpy as np
import pytest
from small_games import OBLONG, small_table
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from tensorboard.plugins.custom_scalar.layout_pb2 import Layout
from tensorboard.plugins.hparams.metadata import SESSION_START_INFO_TAG, parse_session_start_info_plugin_data
from tiny_runs import TINY, in_this_process, train_tiny

from baghzero.agents.checkpoint import load_checkpoint
from baghzero.agents.run_layout import list_checkpoints
from baghzero.arena.grading.grades import grade
from baghzero.env import InputError, Side
from baghzero.execution.executor import Executor
from baghzero.solver import find_table
from baghzero.training import load_config, train
from baghzero.training.experiments.compare import compare
from baghzero.training.monitoring import evaluation, rating
from baghzero.training.planning import plan_new
from baghzero.training.run_folder import Ledger, RunFolder
from baghzero.training.trainer import Trainer

WATCHED = {
    "iterations": 2,
    "play.sims": 0,
    "evaluation": {"games": 6, "sims": 0, "positions": 40, "opponent": "minimax:depth=1"},
}


@pytest.fixture(scope="module", autouse=True)
def no_worker_processes():
    with in_this_process():
        yield


@pytest.fixture(scope="module")
def watched(tmp_path_factory, no_worker_processes):
    """With the suites and the openings, and with the table if this machine has it."""
    return train_tiny(tmp_path_factory.mktemp("runs") / "watched", WATCHED)


def assert_same_weights(one, other):
    theirs = load_checkpoint(other).weights
    for name, array in load_checkpoint(one).weights.items():
        np.testing.assert_array_equal(array, theirs[name])


def test_the_weights_are_the_same_without_the_table_the_suites_and_the_openings(
    watched, tmp_path, monkeypatch
):
    monkeypatch.setenv("BAGHZERO_TABLE", str(tmp_path / "no table"))
    for reader in ("grading.suites.shipped_suite", "grading.suites.final_suite", "match.openings._shipped"):
        monkeypatch.setattr(f"baghzero.arena.{reader}", MagicMock(side_effect=AssertionError))
    assert not find_table()
    assert_same_weights(train_tiny(tmp_path / "run", {"iterations": 2}), watched)


def test_the_weights_are_the_same_with_hunter_as_the_opponent(tmp_path, monkeypatch):
    monkeypatch.setenv("BAGHZERO_TABLE", str(tmp_path / "no table"))
    monkeypatch.setattr("baghzero.training.planning.load_rules", lambda _: OBLONG)
    unwatched = train_tiny(tmp_path / "unwatched", {"iterations": 2})
    monkeypatch.setenv("BAGHZERO_TABLE", str(small_table(OBLONG).folder))
    changes = {"iterations": 2, "evaluation": {"games": 2, "sims": 2, "opponent": "hunter"}}
    hunted = train_tiny(tmp_path / "hunted", changes)
    assert all("match/lost_as_goat" in row for row in RunFolder(hunted).read_metrics())
    assert_same_weights(hunted, unwatched)


def test_iteration_0_is_on_every_curve_of_the_evaluation_and_is_no_checkpoint(watched):
    first, *_, last = RunFolder(watched).read_metrics()
    curves = {name for name in last if re.match("grade/(?!final)|match/|hunter/|perfect/", name)}
    assert first["iteration"] == 0 and "grade/optimal_low" in curves
    assert ("hunter/openings_lost_as_goat" in curves) == bool(find_table())
    events = EventAccumulator(str(watched)).Reload()
    for name in curves:
        assert events.Scalars(name)[0].step == 0
        assert events.Scalars(name)[0].value == pytest.approx(first[name])
    assert [int(path.stem) for path in list_checkpoints(watched)] == [1, 2]
    assert compare([watched]).groups[0].finals("grade/optimal") == [last["grade/optimal"]]


def test_the_quick_grade_of_the_bare_policy_is_the_grade_command_s(watched):
    last = RunFolder(watched).read_metrics()[-1]
    report = grade(f"{watched}:sims=0")
    for end in ("", "_low", "_high"):
        assert last[f"grade/bare_policy{end}"] == report[f"optimal{end}"]
        assert last[f"grade/bare_moves_per_error{end}"] == pytest.approx(1 / (1 - report[f"optimal{end}"]))
    goat = (last["grade/goat_placement"] + last["grade/goat_sliding"]) / 2
    assert last["grade/moves_per_error_as_goat"] == pytest.approx(1 / (1 - goat))


def assert_six_charts_have_curves(folder):
    events = EventAccumulator(str(folder)).Reload()
    page = Layout.FromString(events.Tensors("custom_scalars__config__")[0].tensor_proto.string_val[0])
    tags = events.Tags()["scalars"]
    charts = [chart for category in page.category for chart in category.chart]
    assert len(charts) == 6
    for chart in charts:
        bands = [tag for band in chart.margin.series for tag in (band.value, band.lower, band.upper)]
        for pattern in bands or chart.multiline.tag:
            assert any(re.fullmatch(pattern, tag) for tag in tags)


def test_the_first_page_has_six_charts_with_and_without_evaluation(watched, tmp_path):
    assert_six_charts_have_curves(watched)
    assert_six_charts_have_curves(train_tiny(tmp_path / "run", {"iterations": 1}))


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
        patch.setattr("baghzero.training.loop.compile_kernels", MagicMock())
        patch.setattr(Trainer, "step", MagicMock(side_effect=KeyboardInterrupt))
        train_tiny(folder, {"iterations": 1, "evaluation": {"games": 2, "sims": 0}})
    with pytest.raises(InputError, match="No run has finished"):
        compare([folder])
    train(run_dir=folder, resume=True, quiet=True)
    assert [row["iteration"] for row in RunFolder(folder).read_metrics()] == [0, 1]
    assert [event.step for event in EventAccumulator(str(folder)).Reload().Scalars("match/rating")] == [0, 1]


def test_a_collapse_is_said_in_the_terminal_and_in_the_text_tab(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("baghzero.training.monitoring.alarms._LEAST_ENTROPY", 99)
    folder = train("smoke", overrides=TINY, run_dir=tmp_path / "run")
    [event] = EventAccumulator(str(folder)).Reload().Tensors("warnings/text_summary")
    assert capsys.readouterr().err.count(event.tensor_proto.string_val[0].decode()) == 1


def test_the_rating_keeps_rising_after_every_minimax_is_swept(tmp_path, monkeypatch):
    def play(first, second, games, **_):
        """A checkpoint sweeps minimax, and takes three points of four from an earlier checkpoint."""
        scores = [1, 1] if second.startswith("minimax") else [1, 0.5]
        played = [
            SimpleNamespace(score=score, first_side=side) for score, side in zip(scores, Side, strict=True)
        ]
        return SimpleNamespace(score=sum(scores) / 2, played=played * (games // 2))

    monkeypatch.setattr(rating, "play_match", play)
    ledger = Ledger({})
    ladder = rating.Ladder(load_config().evaluation, OBLONG, ledger, Executor())
    for number in range(10):
        (path := tmp_path / f"{number:08d}.safetensors").touch()
        ledger.ratings[path.name] = ladder.rate(path)["match/rating"]
    assert np.diff(list(ledger.ratings.values()))[-3:] == pytest.approx(191, abs=20)  # 75% is 191 Elo


@pytest.mark.parametrize(("slowness", "least_grades"), [(1, 10), (4, 3)])
def test_evaluation_keeps_to_a_tenth_of_the_clock(tmp_path, monkeypatch, slowness, least_grades):
    """On a made-up clock, with parts that would take a sixth of the run or more."""
    clock = SimpleNamespace(now=0.0)

    def taking(seconds, name):
        def measure(*_):
            clock.now += slowness * seconds
            return {name: 1}

        return measure

    monkeypatch.setattr(evaluation, "time", SimpleNamespace(perf_counter=lambda: clock.now, time=float))
    monkeypatch.setattr(evaluation, "find_table", lambda _: True)
    for name, seconds in {"_grade": 2, "_rate": 3, "_play": 2.5}.items():
        monkeypatch.setattr(evaluation.Evaluation, name, taking(seconds, name))
    ledger = Ledger({})
    plan = plan_new("default", {"evaluation.positions": 0}, None)
    watcher = evaluation.Evaluation(plan, ledger, Executor(), MagicMock())
    rows = []
    for minute in range(1, 11):
        on_the_clock = ledger.evaluation_seconds
        ledger.iteration = minute
        ledger.seconds = 60 * minute
        rows.append(watcher.of_checkpoint(tmp_path))
    assert on_the_clock < 60
    assert sum("_grade" in row for row in rows) >= least_grades
    assert set(rows[-1]) == {"_grade", "_rate", "_play"}
