"""A share of benchmarks/baghchal_records.py, which asserts that every move, position and result agrees."""

import importlib.util
import runpy

import pytest
from places import ROOT

pytestmark = pytest.mark.skipif(not importlib.util.find_spec("baghchal"), reason="needs PyPI baghchal")


@pytest.fixture(scope="module")
def exchange():
    return runpy.run_path(str(ROOT / "benchmarks" / "baghchal_records.py"))


def test_its_games_import_move_for_move(exchange):
    endings = exchange["check_import"](24)
    assert endings.total() == 24 and {"captures", "tigers-blocked", "repetition"} <= set(endings)


def test_our_games_replay_in_it(exchange):
    endings = exchange["check_export"](24)
    assert endings.total() == 24 and {"captures", "tigers-blocked", "repetition"} <= set(endings)
