"""No command writes over its input or a file of another kind, and each can be run again."""

import io
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from places import DATA

CHECKPOINT = DATA / "checkpoint-mlp-v1.safetensors"
TOURNAMENT = ["tournament", "random", "minimax:depth=1", "--games=2", "--workers=1", "--out=."]
NOTATIONS = ["pgn", "baghchal", "obx", "libbaghchal", "moves"]
COMMANDS = [
    *((["convert", "games.txt", "--to", to, "-o", "out"], ["out"]) for to in [*NOTATIONS, "gif"]),
    *((["convert", DATA / "records-v1.pgn", "--to", to, "-o", "out"], ["out"]) for to in ("obx", "moves")),
    *((["compare", DATA / "run-v1", "--plot", name], [name]) for name in ("a.png", "a.svg", "a.pdf")),
    (["export", CHECKPOINT, "net.onnx"], ["net.onnx", "net.onnx.json"]),
    (["export", DATA / "run-v1", "replay.npz"], ["replay.npz"]),
    (
        ["grade", "random", "--sample=20", "--workers=1", "--mistakes=a.tsv", "--plot=a.png"],
        ["a.tsv", "a.png"],
    ),
    (TOURNAMENT, ["results.json", "ratings.csv", "cross-table.csv", "ratings.png"]),
]


def other_people_s_files():
    photo, paper, arrays = io.BytesIO(), io.BytesIO(), io.BytesIO()
    Image.new("RGB", (8, 8)).save(photo, "png")
    Image.new("RGB", (8, 8)).save(paper, "pdf")
    np.savez(arrays, format_version=1)
    texts = [b'{"format_version": 1}', b"agent,score\nmine,3\n", b"My best game\nC3 A1B1\n"]
    return [CHECKPOINT.read_bytes(), photo.getvalue(), paper.getvalue(), arrays.getvalue(), *texts]


@pytest.fixture(autouse=True)
def in_a_folder_with_games(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("games.txt").write_text("1. C1 A1B2 2. C3\n\n1. B1 A1C1\n")


@pytest.mark.parametrize(("arguments", "outputs"), COMMANDS)
def test_only_a_file_of_the_same_kind_is_written_over(cli, arguments, outputs):
    for output in map(Path, outputs):
        for content in other_people_s_files():
            output.write_bytes(content)
            refused = cli(*arguments)
            assert refused.status == 2 and output.name in refused.err
            assert output.read_bytes() == content
        output.unlink()
    assert [cli(*arguments).status for _ in range(2)] == [0, 0]


def test_the_input_is_known_by_any_name(cli, monkeypatch):
    path = Path(shutil.copy(DATA / "records-v1.pgn", "games.pgn"))
    Path("link").hardlink_to(path)
    with open(path) as redirected:
        monkeypatch.setattr(sys, "stdin", redirected)
        for source in ("link", "-"):
            assert "being read" in cli("convert", source, "--to=pgn", "--game=1", "-o", path).err
    assert path.read_bytes() == (DATA / "records-v1.pgn").read_bytes()


def test_a_sweep_finds_another_s_picture_before_it_trains(cli):
    Path("compare.png").write_text("mine")
    assert "compare.png" in cli("sweep", "smoke", "--out=.").err
    assert not list(Path().glob("seed=*"))
