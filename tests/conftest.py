import csv
import io
from contextlib import redirect_stderr, redirect_stdout
from types import SimpleNamespace

import pytest
from places import DATA, ROOT

from baghzero.cli import main


@pytest.fixture(scope="session")
def reference():
    """Rows of a file of right answers from an independent solver, by name."""

    def rows(name):
        folders = (DATA, *ROOT.glob("arena/*/data"))
        path = next(folder / name for folder in folders if (folder / name).exists())
        return list(csv.DictReader(path.read_text().splitlines(), delimiter="\t"))

    return rows


@pytest.fixture(scope="session")
def cli():
    """Run the command line in this process, and return its status, out and err."""

    def run(*arguments):
        out, err, status = io.StringIO(), io.StringIO(), 0
        with redirect_stdout(out), redirect_stderr(err):
            try:
                main([str(argument) for argument in arguments])
            except SystemExit as stop:
                status = stop.code
        return SimpleNamespace(status=status, out=out.getvalue(), err=err.getvalue())

    return run
