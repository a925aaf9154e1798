import csv
import json
import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

import numpy as np
import pytest
from PIL import Image
from places import DATA

from baghzero.agents.checkpoint import Checkpoint, CheckpointInfo, save_checkpoint
from baghzero.agents.mlp_weights import mlp_shapes
from baghzero.agents.settings import NetworkSettings, SearchSettings
from baghzero.arena import play_tournament
from baghzero.arena.match.batch import PlayedGame
from baghzero.arena.match.entrant import Entrant
from baghzero.arena.records import GameRecord, format_games, read_games
from baghzero.arena.tournaments.database import open_store
from baghzero.arena.tournaments.entrants import gather_entrants
from baghzero.arena.tournaments.standings import Standings
from baghzero.env import Game, InputError, Side, load_rules

FIXTURE = DATA / "tournament-v1.sqlite"
FIELD = ["random", "minimax:depth=1", "minimax:depth=3"]


def make_run(folder, count):
    rules, network = load_rules("standard"), NetworkSettings(architecture="mlp", width=8, blocks=0)
    (folder / "checkpoints").mkdir(parents=True)
    paths = [folder / "checkpoints" / f"{number:08d}.safetensors" for number in range(1, count + 1)]
    for number, path in enumerate(paths):
        random, shapes = np.random.default_rng(number), mlp_shapes(rules, network)
        weights = {name: random.normal(size=shape).astype(np.float32) for name, shape in shapes.items()}
        save_checkpoint(
            path, Checkpoint(CheckpointInfo(rules, network, SearchSettings(sims=0), number), weights)
        )
    return paths


def stored(folder):
    with closing(sqlite3.connect(folder / "results.sqlite")) as database:
        return [row[:-1] for row in database.execute("SELECT * FROM games ORDER BY rowid")]  # but the times


def test_a_round_robin_ranks_its_agents_and_writes_its_files(cli, tmp_path):
    options = ["--anchor", "MINIMAX:depth=1", "--out", tmp_path, "--record", tmp_path / "games.pgn"]
    report = json.loads(cli("tournament", *FIELD, "--games", 12, "--workers", 1, "--json", *options).out)
    best, anchor, worst = report["agents"]
    assert [agent["name"] for agent in report["agents"]] == FIELD[::-1]
    assert best["elo_low"] > anchor["elo"] == anchor["tiger_elo"] == 0 > worst["elo"]
    games = read_games(tmp_path / "games.pgn")
    winners = [
        game.headers[str(game.game.outcome.winner).title()]
        for game in games
        if game.game.outcome.winner is not None
    ]
    assert len(games) == report["games"] == 36 and winners.count(best["name"]) == best["wins"]
    table = report["cross_table"]
    assert table[0][0] is None and table[0][2] == pytest.approx(1 - table[2][0]) and table[0][2] > 0.8
    assert json.loads((tmp_path / "results.json").read_text()) == report
    rows = list(csv.DictReader((tmp_path / "ratings.csv").read_text().splitlines()))
    assert [float(row["elo"]) for row in rows] == [agent["elo"] for agent in report["agents"]]
    with Image.open(tmp_path / "ratings.png") as picture:
        assert len(picture.convert("RGB").getcolors(100_000)) > 20


def test_only_missing_games_are_played(tmp_path):
    def new_games(agents, **options):
        return play_tournament(agents, tmp_path, **{"games": 4, **options}).new_games

    assert new_games(FIELD[:2]) == 4
    assert new_games(FIELD[::-1]) == 8
    assert new_games(FIELD, games=6) == 6
    assert new_games(FIELD, games=2) == 0
    assert new_games(FIELD[:2], seed=1) == new_games(FIELD[:2], openings="none") == 4
    assert new_games(FIELD[:2], rules="no-repeat") == 4


def test_a_gauntlet_plays_only_the_first_argument(tmp_path):
    standings = play_tournament(FIELD, tmp_path, games=2, gauntlet=True)
    assert [agent["games"] for agent in standings.report()["agents"] if agent["name"] == "random"] == [4]
    assert standings.new_games == 4 and "0 (anchor)" in standings.summary()


def test_run_folders_and_globs_and_copies(tmp_path):
    paths = make_run(run := tmp_path / "run [é]: 1", 5)

    def files(*arguments, every=1):
        return [entrant.spec.path for entrant in gather_entrants(arguments, every)]

    (run / "best").write_text("checkpoints/00000002.safetensors\n")
    assert files(str(run)) == files(str(run), str(run / "best")) == files(f"{tmp_path}/run*") == paths
    assert files(str(run), every=3) == [paths[1], paths[4]]
    matched = gather_entrants([f"{tmp_path}/*/checkpoints/*[12].safetensors:sims=7"])
    assert [(each.spec.path, each.spec.options) for each in matched] == [(p, {"sims": 7}) for p in paths[:2]]
    with pytest.raises(InputError, match="No checkpoint or run folder matches"):
        files(f"{tmp_path}/nothing*")


def test_a_checkpoint_is_known_by_its_content(tmp_path, monkeypatch):
    first, second = make_run(tmp_path / "run", 2)
    monkeypatch.chdir(tmp_path)
    assert play_tournament([str(first), "random"], tmp_path, games=2).new_games == 2
    moved = play_tournament([str(first.rename("=1+1.safetensors")), "random"], tmp_path, games=2)
    assert moved.new_games == 0
    moved.save(tmp_path)
    assert ",'=1+1.safetensors," in (tmp_path / "ratings.csv").read_text()
    assert play_tournament([str(second.rename(first)), "random"], tmp_path, games=2).new_games == 2


def test_a_killed_tournament_loses_no_stored_game_and_ends_like_an_unbroken_one(tmp_path):
    agents, broken = [f"minimax:depth={depth}" for depth in (1, 2)] + ["random"], tmp_path / "broken"
    dies_after_two_batches = (
        "import os, sys; from baghzero.arena import play_tournament; play_tournament("
        "sys.argv[2:], sys.argv[1], games=96, on_progress=lambda done, _: done == 64 and os._exit(9))"
    )
    assert subprocess.run([sys.executable, "-c", dies_after_two_batches, broken, *agents]).returncode == 9
    before = stored(broken)
    assert len(before) == 64
    assert play_tournament(agents, broken, games=96).new_games == 288 - len(before)
    play_tournament(agents[::-1], tmp_path / "whole", games=96)
    assert stored(broken)[: len(before)] == before and set(stored(broken)) == set(stored(tmp_path / "whole"))


@pytest.mark.parametrize("version", [1, 2])
def test_each_database_format_opens_and_a_newer_or_foreign_one_is_refused(tmp_path, version):
    path = shutil.copy(DATA / f"tournament-v{version}.sqlite", tmp_path / "results.sqlite")
    report = play_tournament(FIELD[:2], tmp_path, games=6, record=tmp_path / "games.pgn").report()
    assert (report["games"], report["new_games"]) == (6, 2)
    assert (
        sum(bool(record.annotations) for record in read_games(tmp_path / "games.pgn")) == [2, 6][version - 1]
    )
    for change, message in (("user_version = 3", "version 3"), ("application_id = 0", "another program")):
        with closing(sqlite3.connect(path)) as database:
            database.execute(f"PRAGMA {change}")
        with pytest.raises(InputError, match=message):
            play_tournament(FIELD[:2], tmp_path, games=4)
    path.write_text("not a database")
    with pytest.raises(InputError, match="damaged"):
        play_tournament(FIELD[:2], tmp_path, games=4)


def test_no_command_or_module_runs_because_a_database_or_a_record_names_it(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "theirs.py").write_text("open('ran', 'w').close()")
    engine, module = f"ugi:{sys.executable} theirs.py", "python:theirs:choose"
    play_tournament(FIELD, "out", games=2)
    with closing(sqlite3.connect("out/results.sqlite")) as database, database:
        for side in ("tiger", "goat"):
            database.execute(f"UPDATE games SET {side} = ? WHERE {side} = ?", (engine, FIELD[2]))
        database.execute("UPDATE games SET reason = ?", ("forfeit: \x1b[2J",))
    record = tmp_path / "games.pgn"
    record.write_text(format_games([GameRecord(Game(moves=["C3"]), {"Goat": engine, "Tiger": module})]))
    resumed = cli("tournament", *FIELD[:2], "--games=2", "--reuse", "--out=out", "--record", record)
    assert "0 played now" in resumed.out and "\x1b" not in resumed.out
    assert cli("analyze", record, "--game=1", "--agent=minimax:depth=1").status == 0
    assert not (tmp_path / "ran").exists()


def test_a_clean_sweep_is_rated_by_a_bound(tmp_path):
    standings = play_tournament(["random", "minimax:depth=4"], tmp_path, games=10, openings="none")
    winner = standings.report()["agents"][0]
    assert winner["score"] == 1 and f"at least {round(winner['elo_low']):+}" in standings.summary()


def test_two_tournaments_cannot_share_a_folder(tmp_path):
    held = open_store(tmp_path / "results.sqlite", load_rules("standard"), {})
    with held, pytest.raises(InputError, match="Another tournament"):
        play_tournament(FIELD, tmp_path)


@pytest.mark.parametrize(
    "arguments",
    [
        ["random"],
        ["random", "RANDOM"],
        [*FIELD, "--games", 3],
        [*FIELD, "--every", 0],
        [*FIELD, "--anchor", "x"],
    ],
)
def test_a_refused_tournament_leaves_no_folder(cli, tmp_path, arguments):
    assert cli("tournament", *arguments, "--out", tmp_path / "out").status == 2
    assert not (tmp_path / "out").exists()


def test_running_it_again_records_each_game_once(tmp_path):
    def recorded(games):
        play_tournament(FIELD[1:], tmp_path, games=games, openings="none", record=record)
        return len(read_games(record))

    record = tmp_path / "games.pgn"
    assert [recorded(4), recorded(4), recorded(6)] == [4, 4, 6]
    record.write_bytes(record.read_bytes().replace(b"\n", b"\r\n")[:-20])  # an editor, and then a crash
    assert recorded(6) == 6


def test_a_closed_pipe_loses_no_results(tmp_path):
    reading, writing = os.pipe()
    os.close(reading)
    command = [sys.executable, "-um", "baghzero", "tournament", *FIELD[:2], "--games=2", "--workers=1"]
    ended = subprocess.run([*command, "--out", tmp_path], stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert json.loads((tmp_path / "results.json").read_text())["games"] == 2
    assert b"Traceback" not in ended.stderr and b"Exception" not in ended.stderr


def test_a_python_agent_plays_again_unless_it_is_vouched_for(tmp_path, monkeypatch, caplog):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "fickle.py").write_text(
        "import os\ndef choose(game):\n    return game.legal_moves()[0 if os.path.exists('mended') else 999]"
    )

    def outcome(**options):
        report = play_tournament([*FIELD[:2], "python:fickle:choose"], tmp_path, games=2, **options).report()
        return report["new_games"], sum(forfeit["games"] for forfeit in report["forfeits"])

    assert outcome() == (6, 4) and not caplog.messages
    (tmp_path / "mended").touch()
    assert outcome() == (4, 0) and "python:fickle:choose" in caplog.text
    assert outcome(reuse=True) == (0, 0)
    assert len(stored(tmp_path)) == 10


def simulated_ratings(elos, games, lines, random):
    """A win of the stronger agent is one of `lines` games, and any other result is a game of its own."""
    standings = Standings([Entrant.named("random")] * len(elos), 0, None, "none", 0, 0)
    for tiger, goat in np.argwhere(~np.eye(len(elos), dtype=bool)).tolist():
        score = 1 / (1 + 10 ** ((elos[goat] - elos[tiger]) / 400))
        played = []
        for number in range(games):
            winner = Side.TIGER if random.random() < score else Side.GOAT
            line = random.integers(lines) if (winner == Side.TIGER) == (score > 0.5) else number + lines
            played.append(PlayedGame(None, None, (line,), Side.TIGER, winner, "captures"))
        standings.add_pairing(tiger, goat, played)
    return standings.ratings.overall


@pytest.mark.parametrize("elos", [(0, -22), (0, 150, -100)])
def test_repeated_games_do_not_bias_the_ratings(elos):
    random = np.random.default_rng(0)
    trials = [simulated_ratings(elos, 100, 3, random) for _ in range(60)]
    assert np.mean([[each.value for each in trial] for trial in trials], axis=0) == pytest.approx(
        elos, abs=10
    )
    assert np.mean([trial[1].low < elos[1] < trial[1].high for trial in trials]) >= 0.95


def test_replaying_every_game_changes_no_rating_and_adds_no_certainty():
    def rating(copies):
        winners = [Side.TIGER] * 30 + [None] * 10 + [Side.GOAT] * 10
        games = [PlayedGame(None, None, (n,), Side.TIGER, won, "") for n, won in enumerate(winners)] * copies
        standings = Standings([Entrant.named("random")] * 2, 0, None, "none", 0, 0)
        standings.add_pairing(1, 0, games)
        standings.add_pairing(0, 1, games[:1] * copies)
        return standings.ratings.overall[1]

    once, often = rating(1), rating(40)
    assert often.value == pytest.approx(once.value, abs=3)
    assert often.high - often.low >= 0.99 * (once.high - once.low)


def test_games_recorded_in_the_first_format_are_not_recorded_again(tmp_path):
    shutil.copy(FIXTURE, tmp_path / "results.sqlite")
    record = shutil.copy(DATA / "tournament-v1.pgn", tmp_path / "games.pgn")
    play_tournament(FIELD[:2], tmp_path, games=4, record=record)
    assert len(read_games(record)) == 4
