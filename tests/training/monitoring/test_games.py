import json
import shutil

import pytest
from tiny_runs import quickly, same_weights, stop_at, tiny_context, train_tiny, untrained_games

from baghzero.arena.records import parse_games, read_games
from baghzero.env import InputError
from baghzero.training import train
from baghzero.training.experiments.compare import compare
from baghzero.training.monitoring.games import recorded_games

RECORDED = {"iterations": 3, "selfplay.record_games": 3}


def files_of(run):
    return {path.name: path.read_text() for path in (run / "games").iterdir()}


@pytest.mark.parametrize("preset", ["default", "gumbel"])
def test_recording_changes_no_weight_and_a_resumed_run_records_the_same_games(tmp_path, preset):
    with quickly():
        plain = train_tiny(tmp_path / "plain", {"iterations": 3}, preset)
        whole = train_tiny(tmp_path / "whole", RECORDED, preset)
        resumed = train_tiny(tmp_path / "resumed", RECORDED, preset, callbacks=[stop_at(1)])
        train(run_dir=resumed, resume=True, quiet=True)
    assert same_weights(plain, whole) and same_weights(plain, resumed)
    assert not (plain / "games").exists()
    assert files_of(whole) == files_of(resumed)
    for iteration in (1, 2, 3):
        records = read_games(resumed / "games" / f"{iteration:08d}.pgn")  # this replays every move
        assert [record.headers["Iteration"] for record in records] == [str(iteration)] * 3
        assert len({record.game.positions for record in records}) == 3


def test_analyze_opens_recorded_games_that_were_set_up_and_cut_off(tmp_path, cli):
    with quickly():
        run = train_tiny(tmp_path / "run", RECORDED | {"selfplay.max_plies": 4})
    path = run / "games" / "00000003.pgn"
    games = [record.game for record in read_games(path)]
    assert any(game.positions[0] != game.rules.start and not game.outcome for game in games)
    reports = json.loads(cli("analyze", path, "--agent", f"{run}:sims=2", "--json").out)["games"]
    for game, report in zip(games, reports, strict=True):
        assert [move["move"] for move in report["moves"]] == list(map(str, game.moves))


@pytest.mark.parametrize(
    ("preset", "rules"), [("default", "standard"), ("gumbel", "aadu-puli"), ("gumbel", "no-repeat")]
)
def test_a_record_has_the_positions_values_and_result_that_self_play_had(preset, rules):
    changes = {"shards": 1, "record_games": 99, "max_plies": 60, "epsilon": 0.3}
    context = tiny_context({"rules": rules, "selfplay": changes}, preset)
    trajectories = untrained_games(context)
    records = parse_games(recorded_games(trajectories, context))
    assert [record.game.positions for record in records] == list(trajectories.games())
    assert [record.result == "*" for record in records] == trajectories.cut_off.tolist()
    comments = [
        comment.strip("{}").split() for record in records for (comment,) in record.annotations.values()
    ]
    assert [float(words[0]) for words in comments] == pytest.approx(trajectories.played.value, abs=0.0051)
    assert ["random" in words for words in comments] == trajectories.is_random.tolist()


def test_the_games_of_lost_iterations_go_and_a_user_s_files_stay(tmp_path):
    with quickly():
        run = train_tiny(tmp_path / "run", RECORDED)
        (run / "resume/state/00000003.safetensors").unlink()
        shutil.copy(run / "games/00000003.pgn", run / "games/mine.pgn")
        train(run_dir=run, resume=True, quiet=True, overrides={"selfplay.record_games": 0})
        other = train_tiny(tmp_path / "other", {"iterations": 3, "seed": 1, "selfplay.record_games": 1})
    assert sorted(files_of(run)) == ["00000001.pgn", "00000002.pgn", "mine.pgn"]
    assert len(compare([run, other], ["loss/value"]).groups) == 1

    shutil.copytree(run / "games", tmp_path / "kept/games")
    with pytest.raises(InputError, match="other work"):
        train_tiny(tmp_path / "kept")


def test_analyze_opens_a_recorded_game(tmp_path, cli):
    with quickly():
        run = train_tiny(tmp_path, RECORDED | {"iterations": 1})
    path = run / "games/00000001.pgn"
    shown = cli("analyze", path, "--game", 2, "--agent", "minimax:depth=1")
    assert shown.status == 0 and read_games(path)[1].game.moves[-1].name in shown.out
