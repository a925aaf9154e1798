import csv
import json
import pickle
import random
from collections import Counter, defaultdict
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image
from places import DATA
from scipy.stats import binomtest

from baghzero.agents import Decision, load_agent
from baghzero.agents.checkpoint import SHIPPED, read_info
from baghzero.arena import grade
from baghzero.arena.grading import grades as grading
from baghzero.arena.grading.grades import answer_suite, open_suite
from baghzero.arena.grading.report import optimal_rate
from baghzero.arena.grading.suites import (
    GROUPS,
    final_suite,
    format_suite,
    label,
    read_suite,
    sample_suite,
    shipped_suite,
)
from baghzero.env import Game, InputError, Side
from baghzero.env.kernels import canonical
from baghzero.env.rules import STANDARD
from baghzero.solver import find_table

SUITE = DATA / "suite-v1.tsv"
QUIET = ("--json", "--workers", 1)
TABLE = find_table()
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
    monkeypatch.setattr(grading.Entrant, "load", lambda *_: agent)
    report = grade("random")
    assert (report["positions"], report["optimal"]) == (4000, 0.75)
    assert report["by_group"] == {
        "goat_placement": 0,
        "goat_sliding": 1,
        "tiger_placement": 1,
        "tiger_sliding": 1,
    }
    assert report["value_accuracy"] == {"win": 1, "draw": 1, "loss": 0}
    expected = binomtest(3000, 4000).proportion_ci(method="wilson")
    assert report["optimal_low"] < expected.low and report["optimal_high"] > expected.high
    assert report["by_group_low"]["goat_placement"] == 0 < report["by_group_high"]["goat_placement"] < 0.01
    for side in ("goat", "tiger"):
        means = {value: entry["mean"] for value, entry in report["value_calibration"][side].items()}
        assert means == pytest.approx({"win": 0.3, "draw": 0, "loss": 0})

    fields = [row["position"].split()[1:] for row in reference("critical-positions.tsv")]
    wrong = [(int(hand[1:]), int(taken[1:])) for side, hand, taken in fields if side == "g" and hand != "@0"]
    by_captured = {row["captured"]: row["errors"] for row in report["errors_by_captured"]["goat"]}
    assert by_captured == Counter(captured for _, captured in wrong)
    by_in_hand = {row["in_hand"]: row["errors"] for row in report["errors_by_in_hand"]["goat"]}
    assert by_in_hand["0"] == 0
    assert by_in_hand["5-8"] == sum(5 <= in_hand <= 8 for in_hand, _ in wrong)
    assert not any(row["errors"] for row in report["errors_by_in_hand"]["tiger"])


def test_a_value_without_wdl_is_judged_by_the_nearest_result(reference):
    rows = [row for name in ("solved", "critical") for row in reference(f"{name}-positions.tsv")]
    values = {row["position"]: {"win": 1.3, "draw": -0.4, "loss": -0.45}[row["value"]] for row in rows}
    report = grade(lambda game: Decision(game.legal_moves()[0], value=values[str(game)]), sample=200)
    assert report["value_source"] == "value" and report["value_positions"] == 300
    assert report["value_accuracy"] == {"win": 1, "draw": 1, "loss": 0}
    means = {value: entry["mean"] for value, entry in report["value_calibration"]["goat"].items()}
    assert means == pytest.approx({"win": 1, "draw": -0.4, "loss": -0.45})


def test_only_the_side_that_is_named_is_asked(cli):
    def tigers_only(game):
        assert game.turn == Side.TIGER
        return game.legal_moves()[0]

    assert grade(tigers_only, side="tiger")["positions"] == 2000
    report = json.loads(cli("grade", "minimax:depth=1", "--side", "goat", "--sample", 40, *QUIET).out)
    assert (report["positions"], list(report["by_group"])) == (40, ["goat_placement", "goat_sliding"])
    assert list(report["value_calibration"]) == ["goat"]


def test_intervals_hold_the_truth_95_times_in_100_where_the_games_are_unknown():
    """Suites of whole games are drawn from the final suite, and lose their `game` as the default one has."""
    critical = [problem for problem in final_suite() if problem.optimal]
    answers = answer_suite("minimax:depth=2", critical, rules=STANDARD)
    truth = np.mean([answer.is_optimal for answer in answers])
    by_game = defaultdict(list)
    for answer in answers:
        by_game[answer.problem.game].append(answer)
    chance, games, held = random.Random(0), list(by_game.values()), []
    for _ in range(600):
        drawn = [answer for game in chance.sample(games, 120) for answer in game]
        suite = open_suite([answer.problem._replace(game=None) for answer in drawn], STANDARD)
        found = optimal_rate([each._replace(problem=new) for each, new in zip(drawn, suite, strict=True)])
        held.append(found.low <= truth <= found.high)
    assert 0.935 <= np.mean(held) <= 0.975


def test_random_play_scores_what_chance_predicts(cli, reference):
    rows = reference("critical-positions.tsv")
    chance = sum(len(row["optimal_moves"].split()) / len(Game(row["position"]).legal_moves()) for row in rows)
    result = cli("grade", "random", "--json", "--workers", 1)
    report = json.loads(result.out)
    assert report["optimal"] == pytest.approx(chance / len(rows), abs=0.025)
    assert report["value_accuracy"] is report["versus_perfect"] is report["versus_hunter"] is None
    assert "baghzero solve" in result.err
    assert report["optimal"] == grade("random")["optimal"] != grade("random", seed=1)["optimal"]


def test_a_difference_is_paired(cli):
    def compare(agent, against):
        return json.loads(cli("grade", agent, "--against", against, "--sample", 400, *QUIET).out)

    report = compare("minimax:depth=2", "random")
    assert report["against_optimal"] == grade("random", sample=400)["optimal"]
    assert report["difference"] == pytest.approx(report["optimal"] - report["against_optimal"])
    assert 0 < report["difference_low"] < report["difference"] < report["difference_high"]
    assert sum(report["difference_by_group"].values()) / 4 == pytest.approx(report["difference"])
    same = compare("random", "random")
    assert same["difference"] == 0
    assert same["difference_high"] - same["difference_low"] < (same["optimal_high"] - same["optimal_low"]) / 4


def test_the_function_gives_what_the_command_does_and_a_frame(cli):
    result = grade("minimax:depth=1", against="random", sample=200)
    command = ("grade", "minimax:depth=1", "--against", "random", "--sample", 200, "--workers", 0)
    assert json.loads(cli(*command, "--json").out) == result == pickle.loads(pickle.dumps(result))
    assert cli(*command).out == f"{result}\n"
    rows = result.to_frame().set_index(["measure", "side", "part"]).drop(columns="agent").T.to_dict("list")
    bounds = ("", "_low", "_high")
    assert rows["difference", "all", "all"] == [200, *(result[f"difference{end}"] for end in bounds)]
    sliding = [result[f"by_group{end}"]["goat_sliding"] for end in bounds]
    assert rows["by_group", "all", "goat_sliding"] == [50, *sliding]
    errors = [size * rate for (name, *_), (size, rate, *_) in rows.items() if name == "errors_by_in_hand"]
    assert sum(errors) == pytest.approx(200 * (1 - result["optimal"]))


def test_an_agents_name_stays_text_in_a_notebook():
    def first(game):
        return game.legal_moves()[0]

    first.name = "<script>"
    assert "<td>&lt;script&gt;</td>" in grade(first, sample=4)._repr_html_()


def test_mistakes_are_a_suite_that_the_agent_fails(cli, tmp_path):
    mistakes, plot = tmp_path / "mistakes.tsv", tmp_path / "errors.png"
    agent = "pretrained:sims=0"
    command = ("grade", agent, "--sample", 1000, "--mistakes", mistakes, "--plot", plot, *QUIET)
    errors = round(1000 * (1 - json.loads(cli(*command).out)["optimal"]))
    again = grade(agent, suite=mistakes)
    assert (again["positions"], again["optimal"]) == (errors, 0)
    rows = list(csv.DictReader(mistakes.read_text().splitlines()[1:], delimiter="\t"))
    decisions = load_agent(agent).decide([Game(row["position"]) for row in rows])
    assert [row["played"] for row in rows] == [decision.move.name for decision in decisions]
    assert Image.open(plot).format == "PNG"
    assert "being read" in cli("grade", agent, "--suite", mistakes, "--mistakes", mistakes).err


@pytest.mark.parametrize("rows", [slice(2, 3), slice(2, None), slice(5, None)])
def test_a_suite_that_lacks_sides_or_moves_is_still_summarised(cli, tmp_path, rows):
    lines = SUITE.read_text().splitlines()
    (path := tmp_path / "part.tsv").write_text("\n".join(lines[:2] + lines[rows]))
    result = cli("grade", "pretrained:sims=0", "--suite", path, "--workers", 1)
    assert result.status == 0 and "%" in result.out
    compared = cli("grade", "pretrained:sims=0", "--suite", path, "--against", "random", "--workers", 1)
    assert compared.status == (2 if rows.start == 5 else 0)


def test_positions_of_one_game_count_for_less(tmp_path):
    problems = sample_suite(shipped_suite(), 100)[:100]
    copies = [problem._replace(game=game) for game, problem in enumerate(problems)] * 4
    (path := tmp_path / "copies.tsv").write_text(format_suite(copies, STANDARD))
    assert read_suite(path, STANDARD) == copies
    once, fourfold = (grade("pretrained:sims=0", suite=suite) for suite in (copies[:100], path))
    assert fourfold["optimal_low"] == pytest.approx(once["optimal_low"], abs=0.002)


def test_a_file_cannot_pass_for_the_final_suite(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "final").write_text(SUITE.read_text())
    assert [len(open_suite(name, STANDARD)) for name in ("final", "./final")] == [25_000, 4]


def test_the_final_suite_is_balanced_and_apart_from_the_default_one():
    def classes(problems):
        return {canonical(STANDARD.tables, problem.position)[0] for problem in problems}

    suite = final_suite()
    assert Counter(each.group for each in suite if each.optimal) == dict.fromkeys(GROUPS, 5000)
    assert len(classes(suite) - classes(shipped_suite())) == len(suite) == 25_000
    assert grade("random", suite="final", sample=40) == grade("random", suite=sample_suite(suite, 40))


@pytest.mark.skipif(not TABLE, reason="needs the table from `baghzero solve`")
def test_the_final_suite_is_right():
    part = final_suite()[::25]
    for problem, right in zip(part, label(TABLE, [each.position for each in part]), strict=True):
        assert problem._replace(game=None) == right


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
        ("--against", ""),
        ("--against", "nobody"),
        ("--opponent", "hunter"),
        ("--plot", "errors.jpg"),
        ("--plot", "errors.png", "--mistakes", "errors.png"),
        ("--suite", "final", "--rules", "no-repeat"),
    ],
)
def test_bad_options_are_refused(cli, options):
    result = cli("grade", "random", *options)
    assert (result.status, result.out) == (2, "") and result.err.count("\n") <= 2


@pytest.mark.parametrize(("name", "least"), [("pretrained", 0.93), ("pretrained-aadu-puli", 0.9)])
def test_a_shipped_network_is_small_self_taught_and_good_with_no_search(name, least):
    assert SHIPPED[name].stat().st_size <= 10_000_000
    assert read_info(SHIPPED[name]).taught_by == ()
    assert grade(f"{name}:sims=0")["optimal"] >= least
