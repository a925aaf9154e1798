"""Every flag of every command, and every config key, given values that make no sense."""

import os
from importlib import import_module
from pathlib import Path
from typing import get_args, get_type_hints

import pytest
import typer

from baghzero.agents.settings import setting_names
from baghzero.cli import build_app
from baghzero.env import InputError
from baghzero.training import TrainConfig, load_config

# The least that each command needs. A flag that is repeated keeps its last value.
COMMANDS = {
    "analyze": ["games.txt"],
    "bench": [],
    "compare": ["run"],
    "convert": ["games.txt", "--to=moves"],
    "engine": ["random"],
    "exploit": ["random"],
    "export": ["pretrained", "net.onnx"],
    "grade": ["random", "--sample=4"],
    "move": ["random", "--positions=positions.txt"],
    "perft": ["1"],
    "pit": ["random", "random", "--games=2"],
    "play": ["random"],
    "probe": ["--positions=positions.txt"],
    "serve": [],
    "solve": [],
    "sweep": ["smoke", "--seeds=1"],
    "tournament": ["random", "minimax:depth=1", "--games=2"],
    "train": ["smoke"],
}
NUMBERS = ["", "-1", "1" + "0" * 30, "nan", "two"]
TEXTS = ["", "x" * 5000, "games.txt/a b:é"]  # the last is a path below a file
# A bad address is tried in test_cluster.py, on loopback. A profile's name may be any text.
LEFT_OUT = ("--scheduler", "--profile")
TYPER_COMMANDS = typer.main.get_command(build_app()).commands


def bad_calls(name):
    needed, position = COMMANDS[name], 0
    hints = get_type_hints(import_module(f"baghzero.cli.{name}").command)
    for parameter in TYPER_COMMANDS[name].params:
        flag = parameter.opts[0]
        kinds = {hints[parameter.name], *get_args(hints[parameter.name])}
        values = NUMBERS if kinds & {int, float} else TEXTS
        if parameter.param_type_name == "argument":
            yield from ([*needed[:position], value, *needed[position + 1 :]] for value in values)
            position += 1
        elif bool not in kinds and flag not in LEFT_OUT:
            yield from ([*needed, f"{flag}={value}"] for value in values)


@pytest.mark.parametrize("name", sorted(TYPER_COMMANDS))
def test_nonsense_in_any_flag_gets_a_short_error(name, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "games.txt").write_text("C1 A1B2\n")
    (tmp_path / "positions.txt").write_text("TXXXT/XXXXX/XXXXX/XXXXX/TXXXT g @20 c0\n")
    for arguments in bad_calls(name):
        result = cli(name, *arguments)
        assert (result.status, result.out) == (2, ""), arguments
        message = result.err[result.err.index("Error: ") :]
        assert len(message.splitlines()) <= 2 and len(message) < 700, arguments


@pytest.mark.parametrize("key", sorted(set(setting_names(TrainConfig)) - {"rules"}))
def test_nonsense_in_any_setting_is_refused_with_its_name(key):
    empty_list = [] if key == "network.heads" else [[]]  # no heads is the default
    for value in (-1, -(10**30), float("inf"), float("nan"), [1], *empty_list):
        with pytest.raises(InputError, match=key):
            load_config("default", {key: value})


def test_a_config_with_an_endless_number_is_refused(tmp_path):
    (path := tmp_path / "config.toml").write_text("seed = " + "9" * 5000)
    with pytest.raises(InputError, match="not valid TOML"):
        load_config(path)


@pytest.mark.skipif(os.name == "nt", reason="needs pipes and links in the file system")
def test_an_output_may_be_a_link_or_a_pipe_but_not_a_folder(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("games.txt").write_text("C1 A1B2\n")
    Path("link").symlink_to("target")
    os.mkfifo("pipe")
    with open(os.open("pipe", os.O_RDONLY | os.O_NONBLOCK)) as pipe:
        statuses = [
            cli("convert", "games.txt", "--to=moves", "-o", out).status for out in ("link", "pipe", ".")
        ]
        assert statuses == [0, 0, 2]
        assert pipe.read() == Path("target").read_text() == "C1 A1B2\n"
