"""Nothing in a run's folder is deleted or overwritten unasked."""

import builtins
import errno
import itertools
import os
import random
import shutil
from contextlib import suppress

import numpy as np
import pytest
from tiny_runs import quickly, train_tiny

from baghzero.agents.checkpoint import load_checkpoint
from baghzero.agents.run_layout import find_checkpoint, list_checkpoints
from baghzero.env import InputError
from baghzero.support.tensor_file import TensorFormat
from baghzero.training import train
from baghzero.training.run_folder import RunFolder

LEAN = {"network.blocks": 0, "learner.reuse": 0.1}


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    """A run of six iterations, and a backup of its `resume` after three."""
    folder = tmp_path_factory.mktemp("history")
    with quickly():
        train_tiny(folder / "run", {"iterations": 3, "evaluation.checkpoints": 100, **LEAN})
        shutil.copytree(folder / "run/resume", folder / "backup")
        resume(folder / "run", iterations=6)
        yield folder


@pytest.fixture
def run(history, tmp_path):
    return shutil.copytree(history / "run", tmp_path / "run", symlinks=True)


def resume(run, **overrides):
    return train(run_dir=run, resume=True, overrides=overrides, quiet=True)


def restore(backup, run):
    shutil.rmtree(run / "resume")
    shutil.copytree(backup, run / "resume")


def contents(folder, pattern="[!.]*"):
    return {path: path.read_bytes() for path in folder.rglob(pattern) if path.is_file()}


@pytest.mark.parametrize("limit", [{"iterations": 2}, {"iterations": 6}, {"minutes": 1e-9}])
def test_a_limit_that_the_run_has_passed_changes_nothing(run, limit):
    before = contents(run)
    resume(run, **limit, evaluation={"keep": 1}, learner={"buffer": 1})
    assert contents(run) == before


def test_an_older_state_sets_the_later_work_aside_and_says_so(cli, history, run):
    last, rows = load_checkpoint(run).weights, RunFolder(run).read_metrics()
    restore(history / "backup", run)
    said = cli("train", "--resume", "--run-dir", run, "--iterations", 4).err
    aside = run / "set-aside/1"
    assert str(aside) in said and "missing" not in said
    assert [int(path.stem) for path in list_checkpoints(run)] == [1, 2, 3, 4]
    assert [int(path.stem) for path in list_checkpoints(aside)] == [4, 5, 6]
    assert all((array == last[name]).all() for name, array in load_checkpoint(aside).weights.items())
    assert RunFolder(aside).read_metrics() == rows


@pytest.mark.parametrize("fault", [errno.EIO, errno.EACCES])
@pytest.mark.parametrize("part", ["checkpoints", "resume/state"])
def test_a_file_that_cannot_be_read_just_now_is_not_damaged(cli, run, part, fault, monkeypatch):
    newest, real_open = max((run / part).iterdir()), open

    def failing_open(path, *arguments, **options):
        if path == newest:
            raise OSError(fault, os.strerror(fault))
        return real_open(path, *arguments, **options)

    before = contents(run / part)
    with monkeypatch.context() as patch:
        patch.setattr(builtins, "open", failing_open)
        result = cli("train", "--resume", "--run-dir", run, "--iterations", 7)
    assert result.status == (0 if part == "checkpoints" else 2)
    assert os.strerror(fault) in result.err and "damaged" not in result.err
    assert contents(run / part).items() >= before.items()


def test_a_state_from_a_later_release_is_not_damaged(run):
    newest = max((run / "resume/state").iterdir())
    TensorFormat("training state", 99).write(newest, {"weights": np.zeros(1)}, {})
    before = contents(run)
    with pytest.raises(InputError, match="Upgrade"):
        resume(run, iterations=7)
    assert contents(run) == before


@pytest.mark.parametrize("name", ["my-early-one", "00000009 copy", "9"])
def test_a_copy_among_the_checkpoints_is_not_the_latest(run, name, tmp_path):
    copy = shutil.copy(run / "checkpoints/00000001.safetensors", run / f"checkpoints/{name}.safetensors")
    assert find_checkpoint(run).stem == find_checkpoint(run / "checkpoints").stem == "00000006"
    assert find_checkpoint(copy) == copy
    assert len(list_checkpoints(shutil.copytree(run / "checkpoints", tmp_path / "favourites"))) == 7


class Killed(BaseException):
    """Nothing catches it, so the run tidies nothing up."""


def killed_after(steps, patch):
    """Every change to the disk, after that many, fails."""
    counter = itertools.count()

    def dying(function):
        def call(*arguments, **options):
            if next(counter) >= steps:
                raise Killed
            return function(*arguments, **options)

        return call

    for name in ("replace", "rename", "unlink"):
        patch.setattr(os, name, dying(getattr(os, name)))


@pytest.mark.parametrize("seed", range(4))
def test_no_checkpoint_disappears_except_by_keep(history, run, seed, tmp_path):
    chance, backups = random.Random(seed), [history / "backup"]
    for step in range(20):
        action = chance.choice(["train", "train", "kill", "kill", "copy", "back up", "restore"])
        before = contents(run, "*.safetensors")
        own = list_checkpoints(run)
        done = RunFolder(run).last_state().history.iteration
        if action == "copy":
            shutil.copy(chance.choice(own), run / f"checkpoints/mine-{step}.safetensors")
        elif action == "back up":
            backups.append(shutil.copytree(run / "resume", tmp_path / f"backup-{step}"))
        elif action == "restore":
            restore(chance.choice(backups), run)
        else:
            limit, keep = max(1, done + chance.randint(-2, 3)), chance.choice([2, 5, 50, 50])
            with pytest.MonkeyPatch.context() as patch, suppress(Killed):
                if action == "kill":
                    killed_after(chance.randrange(30), patch)
                resume(run, iterations=limit, evaluation={"keep": keep})
            after = set(contents(run, "*.safetensors").values())
            gone = [path for path in before if "resume" not in path.parts[-3:] and before[path] not in after]
            trained = RunFolder(run).last_state().history.iteration > done
            for path in gone:
                assert trained and path in own, (step, action)
                assert sum(path < other for other in list_checkpoints(run)) >= keep, (step, action)
    final = RunFolder(run).last_state().history.iteration + 1
    assert load_checkpoint(resume(run, iterations=final)).info.iteration == final
