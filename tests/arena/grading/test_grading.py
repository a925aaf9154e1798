import json
from collections import Counter
from types import SimpleNamespace

import pytest
from places import DATA

from baghzero.agents import Decision
from baghzero.agents.checkpoint import PRETRAINED
from baghzero.arena.grading import grades as grading
from baghzero.arena.grading.grades import grade
from baghzero.arena.grading.suites import GROUPS, format_suite, read_suite, sample_suite, shipped_suite
from baghzero.env import Game, InputError, Side
from baghzero.env.rules import STANDARD

SUITE = DATA / "suite-v1.tsv"
POSITION = "GGGXG/GGTTG/GGXXG/GTXTG/GGGXG g @0 c4"


@pytest.fixture(autouse=True)
def no_table(monkeypatch, tmp_path):
    monkeypatch.setenv("BAGHZERO_TABLE", str(tmp_path))


def test_rates_of_an_agent_with_known_faults(reference, monkeypatch):
    """It errs only with the goats in placement, and its value head takes every loss for a draw."""
    rows = {
        row["position"]: row for name in ("solved", "critical") for row in reference(f"{name}-positions.tsv")
    }

    def decision(game):
        row = rows[str(game)]
        errs = game.turn == Side.GOAT and game.position.in_hand > 0
        optimal = row.get("optimal_moves", "").split()
        move = max(game.legal_moves(), key=lambda move: (move.name in optimal) != errs)
        return Decision(move, wdl=(0.5, 0.3, 0.2) if row["value"] == "win" else (0.3, 0.4, 0.3))

    agent = SimpleNamespace(decide=lambda games: list(map(decision, games)))
    monkeypatch.setattr(grading.PortableAgent, "load", lambda *_: agent)
    report = grade("random")
    assert (report["positions"], report["optimal"]) == (4000, 0.75)
    assert report["by_group"] == {
        "goat_placement": 0,
        "goat_sliding": 1,
        "tiger_placement": 1,
        "tiger_sliding": 1,
    }
    assert report["value_accuracy"] == {"win": 1, "draw": 1, "loss": 0}


def test_random_play_scores_what_chance_predicts(cli, reference):
    rows = reference("critical-positions.tsv")
    chance = sum(len(row["optimal_moves"].split()) / len(Game(row["position"]).legal_moves()) for row in rows)
    result = cli("grade", "random", "--json", "--workers", 1)
    report = json.loads(result.out)
    assert report["optimal"] == pytest.approx(chance / len(rows), abs=0.025)
    assert report["value_accuracy"] is report["versus_perfect"] is None
    assert "baghzero solve" in result.err
    assert report["optimal"] == grade("random")["optimal"] != grade("random", seed=1)["optimal"]


def test_a_sample_is_fixed_and_balanced():
    sample = sample_suite(shipped_suite(), 120)
    assert Counter(each.group for each in sample if each.optimal) == dict.fromkeys(GROUPS, 30)
    assert Counter(each.value for each in sample if not each.optimal) == {-1: 20, 0: 20, 1: 20}
    assert sample == sample_suite(shipped_suite()[::-1], 120)
    assert grade("random", sample=10**9)["positions"] == 4000


def test_a_suite_of_format_1_reads_and_writes_back():
    suite = read_suite(SUITE, STANDARD)
    assert [(each.value, len(each.optimal)) for each in suite] == [(0, 5), (0, 3), (0, 1), (-1, 0)]
    assert format_suite(suite, STANDARD) == SUITE.read_text()


def test_a_suite_from_a_spreadsheet_reads_the_same(tmp_path):
    text = SUITE.read_text().replace("\t", ";").replace("optimal_moves", "Optimal Moves").swapcase()
    (path := tmp_path / "suite.csv").write_bytes(text.replace("\n", "\r\n").encode("utf-16"))
    assert read_suite(path, STANDARD) == read_suite(SUITE, STANDARD)


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        (f"position\tvalue\n{POSITION}\tdarw", "line 2.*'draw'"),
        (f"position\toptimal_moves\n{POSITION}\tA1A2", "line 2.*not legal"),
        (f"position\toptimal_moves\n{POSITION}\tC5D5\n{POSITION}\t", "line 3.*neither"),
        (f"position\tvalue\n{POSITION}\tdraw", "nothing to grade"),
        (f"# baghzero suite 2\n{POSITION}", "version 2"),
        (POSITION, "baghzero solve"),
        ("", "no positions"),
    ],
)
def test_bad_suites_are_refused(tmp_path, text, complaint):
    (path := tmp_path / "suite.tsv").write_text(text)
    with pytest.raises(InputError, match=complaint):
        grade("random", suite=path)


@pytest.mark.parametrize(
    "options",
    [
        ("--games", 3),
        ("--fresh", 0),
        ("--fresh", 8, "--suite", SUITE),
        ("--save-suite", "x"),
        ("--suite", ""),
    ],
)
def test_bad_options_are_refused(cli, options):
    result = cli("grade", "random", *options)
    assert (result.status, result.out) == (2, "") and result.err.count("\n") <= 2


def test_the_shipped_network_is_93_percent_optimal_with_no_search():
    assert PRETRAINED.stat().st_size <= 10_000_000
    assert grade("pretrained:sims=0")["optimal"] >= 0.93
