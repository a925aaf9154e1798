"""The example of a learner of one's own, from nothing to a grade."""

import ast
import importlib
import re
import runpy
import sys
from functools import partial

import torch
from places import ROOT

from baghzero.arena import grade, play_match

EXAMPLE = ROOT / "examples/own_learner.py"


def test_it_learns_and_search_improves_it_and_it_plays_by_name(tmp_path, monkeypatch, capsys, request):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(EXAMPLE.parent)
    monkeypatch.setattr(sys, "argv", [EXAMPLE.name, "1500"])
    request.addfinalizer(partial(torch.set_num_threads, torch.get_num_threads()))  # the example takes one
    runpy.run_path(str(EXAMPLE), run_name="__main__")
    greedy, searching = map(float, re.findall(r"([\d.]+)% optimal", capsys.readouterr().out))
    assert 100 * grade("random", sample=1000)["optimal"] + 15 < greedy < searching

    (tmp_path / "td.pt").rename("My Weights.pt")
    name = "python:own_learner:Searcher:weights=My Weights.pt,sims=16"
    report = play_match(name, "random", games=4, side="tiger").report()
    assert report["as_tiger"]["wins"] == 4 and not report["forfeits"]


def test_it_imports_only_public_names():
    for node in ast.walk(ast.parse(EXAMPLE.read_text())):
        if isinstance(node, ast.ImportFrom) and node.module.startswith("baghzero"):
            assert {each.name for each in node.names} <= set(importlib.import_module(node.module).__all__)
