"""No command replaces a file without --force, or its own input even with it."""

import shutil
import sys
from pathlib import Path

import pytest
from places import DATA

from baghzero.training import compare

CHECKPOINT = DATA / "checkpoint-mlp-v1.safetensors"
TOURNAMENT = ["tournament", "random", "minimax:depth=1", "--games=2", "--workers=1", "--out=."]
COMMANDS = [
    *((["convert", "games.txt", "--to", to, "-o", "out"], ["out"]) for to in ("pgn", "gif")),
    (["compare", DATA / "run-v1", "--plot", "a.svg", "--table", "a.tex"], ["a.svg", "a.tex"]),
    (["export", CHECKPOINT, "net.onnx"], ["net.onnx", "net.onnx.json"]),
    (["export", DATA / "run-v1", "replay.npz"], ["replay.npz"]),
    (
        ["grade", "random", "--sample=20", "--workers=1", "--mistakes=a.tsv", "--plot=a.png"],
        ["a.tsv", "a.png"],
    ),
    (TOURNAMENT, ["results.json", "ratings.csv", "cross-table.csv", "ratings.png"]),
]


@pytest.fixture(autouse=True)
def in_a_folder_with_games(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("games.txt").write_text("1. C1 A1B2 2. C3\n\n1. B1 A1C1\n")


@pytest.mark.parametrize(("arguments", "outputs"), COMMANDS)
def test_only_force_replaces_a_file(cli, arguments, outputs):
    for output in map(Path, outputs):
        output.write_bytes(b"mine")
        refused = cli(*arguments)
        assert refused.status == 2 and output.name in refused.err and "--force" in refused.err
        assert output.read_bytes() == b"mine"
        output.unlink()
    for output in map(Path, outputs):
        output.write_bytes(b"mine")
    assert cli(*arguments, "--force").status == 0
    assert b"mine" not in [Path(output).read_bytes() for output in outputs]
    # A tournament that is run again resumes, and brings its reports up to date.
    assert cli(*arguments).status == (0 if arguments is TOURNAMENT else 2)


def test_the_input_is_known_by_any_name(cli, monkeypatch):
    path = Path(shutil.copy(DATA / "records-v1.pgn", "games.pgn"))
    Path("link").hardlink_to(path)
    with open(path) as redirected:
        monkeypatch.setattr(sys, "stdin", redirected)
        for source in ("link", "-"):
            assert "being read" in cli("convert", source, "--to=pgn", "--game=1", "-o", path, "--force").err
    assert "being read" in cli("pit", "random", "random", "--openings=link", "--record", path).err
    assert path.read_bytes() == (DATA / "records-v1.pgn").read_bytes()
    agent = shutil.copy(CHECKPOINT, "net.safetensors")
    assert "being read" in cli("grade", f"{agent}:sims=0", "--mistakes", agent, "--force").err


def test_games_are_appended_only_to_records(cli):
    assert "games.txt" in cli("pit", "random", "random", "--record=games.txt").err
    assert Path("games.txt").read_text() == "1. C1 A1B2 2. C3\n\n1. B1 A1C1\n"


def test_a_plot_that_was_not_named_gets_a_free_name(cli):
    Path("compare.png").write_text("mine")
    for name in ("compare-2.png", "compare-3.png"):
        assert name in cli("compare", DATA / "run-v1").err
        assert Path(name).read_bytes().startswith(b"\x89PNG")
    assert Path("compare.png").read_text() == "mine"
    cli("compare", DATA / "run-v1", "--force")
    assert Path("compare.png").read_bytes().startswith(b"\x89PNG")


def test_a_sweep_s_plot_gets_a_free_name_too(cli, monkeypatch):
    monkeypatch.setattr(
        "baghzero.training.experiments.sweep.sweep", lambda *_, **__: compare(DATA / "run-v1")
    )
    Path("compare.png").write_text("mine")
    assert "compare-2.png" in cli("sweep", "smoke", "--out=.").err
    assert Path("compare.png").read_text() == "mine"
