import json

import numpy as np
import pytest

from baghzero.arena.records import GameRecord, format_games
from baghzero.env import Game, InputError, Position, Rules
from baghzero.training import Context, load_config
from baghzero.training.supervised import read_data

WON = Game("TGXXX/XXXXX/XXXXX/XXXXX/TTXXT g @15 c4", moves=["C3", "A1C1"])


def read(path):
    return read_data(
        Context(Rules(), load_config("smoke", {"learner.data": str(path), "search.discount": 0.9}))
    )


def test_a_record_teaches_its_moves_and_its_discounted_result(tmp_path, caplog):
    resigned = GameRecord(Game(moves=["C1"]), {"Result": "goat"})
    unfinished = GameRecord(Game(moves=["C3"]))
    (path := tmp_path / "games.pgn").write_text(format_games([GameRecord(WON), unfinished, resigned]))
    samples = read(path)
    assert samples.value == pytest.approx([-0.81, 0.9, 0.9])
    assert samples.draw == pytest.approx([0.19, 0.1, 0.1], abs=1e-6)
    assert "1 of the games" in caplog.text

    samples = samples.batch(np.arange(3))
    game = Game(Position(*samples.positions[1].tolist()))
    assert set(samples.actions[1].tolist()) - {-1} == {move.action for move in game.legal_moves()}
    assert game.after(int(samples.actions[1, samples.policy[1] == 1][0])).outcome == WON.outcome


def test_records_without_results_or_of_another_game_are_refused(tmp_path):
    (path := tmp_path / "games.pgn").write_text("1. C3 A1B1")
    with pytest.raises(InputError, match="no game with moves and a result"):
        read(path)
    path.write_text(format_games([GameRecord(Game(rules="no-repeat", moves=["C1"]), {"Result": "goat"})]))
    with pytest.raises(InputError, match="other rules"):
        read(path)


def exported():
    return {
        "format_version": 1,
        "rules": json.dumps(Rules().to_dict()),
        "positions": np.array([Game().position]),
        "actions": np.array([[1, 2, -1]]),
        "policy": np.array([[0.25, 0.75, 0]]),
        "value": np.array([0.5]),
        "draw": np.array([0.25]),
    }


def test_exported_samples_are_read_as_they_are(tmp_path):
    np.savez(tmp_path / "samples.npz", **exported())
    samples = read(tmp_path / "samples.npz")
    assert (samples.value.tolist(), samples.draw.tolist()) == ([0.5], [0.25])
    assert (samples.actions.tolist(), samples.policy.tolist()) == ([1, 2], [0.25, 0.75])


@pytest.mark.parametrize(
    "change",
    [
        {"positions": np.array([[1 << 30, 0, 20, 0, 0]])},
        {"positions": np.array([[1, 0, 20, 0]])},
        {"actions": np.array([[1, 5000, -1]])},
        {"policy": np.array([[0.25, np.nan, 0]])},
        {"value": np.array([np.inf])},
        {"draw": np.array(["x"], object)},
        {"rules": "[]"},
        {"format_version": 2},
    ],
    ids=lambda change: next(iter(change)),
)
def test_samples_that_are_out_of_range_are_refused(change, tmp_path):
    np.savez(tmp_path / "samples.npz", **exported() | change)
    with pytest.raises(InputError, match="samples.npz"):
        read(tmp_path / "samples.npz")


def test_a_torn_archive_is_refused(tmp_path):
    np.savez_compressed(path := tmp_path / "samples.npz", **exported())
    whole = path.read_bytes()
    for size in range(0, len(whole), 97):
        path.write_bytes(whole[:size])
        with pytest.raises(InputError, match="damaged"):
            read(path)
