import json
import zlib
from collections import Counter
from itertools import count

import numpy as np
import pytest
from local_site import save_untrained
from places import DATA

from baghzero.agents import SearchAgent, load_agent, neural
from baghzero.agents.checkpoint import Checkpoint, load_checkpoint, save_checkpoint
from baghzero.agents.hunter import GUIDE
from baghzero.agents.search import base
from baghzero.agents.settings import AgentOptions
from baghzero.env import Game, InputError, load_rules

OLD = DATA / "checkpoint-mlp-v1.safetensors"
POSITION = "TGGXT/GGXXX/GXGTG/XXXGG/TGXGX t @8 c1"


@pytest.mark.parametrize(
    ("algorithm", "visits", "value"),
    [("gumbel", [8, 24, 24, 60, 8, 60, 8, 8], 0.11104), ("puct", [48, 27, 1, 65, 13, 22, 23, 1], 0.02633)],
)
def test_the_plain_tree_search_gives_the_first_release_s_answers(algorithm, visits, value):
    plain = "graph=false,prior_temperature=1,precision=float32"
    decision = load_agent(f"{OLD}:sims=200,algorithm={algorithm},{plain}").decide([Game(POSITION)])[0]
    assert decision.visits[decision.visits > 0].tolist() == visits
    assert decision.value == pytest.approx(value, abs=1e-4)


def test_a_checkpoint_of_version_1_searches_like_a_new_one():
    def visits(options):
        return load_agent(f"{OLD}:sims=200{options}").decide([Game(POSITION)])[0].visits.tolist()

    assert visits("") == visits(",graph=true,prior_temperature=3,precision=int16")
    assert visits("") != visits(",prior_temperature=1")


def test_a_checkpoint_of_version_1_gives_no_chances_even_when_saved_again(tmp_path, cli):
    save_checkpoint(again := tmp_path / "again.safetensors", load_checkpoint(OLD))
    for spec in (f"{OLD}:sims=0", f"{OLD}:sims=8", f"{again}:sims=0"):
        (decision,) = load_agent(spec).decide([Game(POSITION)])
        assert decision.wdl is None and decision.value is not None

    def graded_by(agent):
        report = cli("grade", f"{agent}:sims=0", "--suite", DATA / "suite-v1.tsv", "--workers=0", "--json")
        return json.loads(report.out)["value_source"]

    assert (graded_by(OLD), graded_by("pretrained")) == ("value", "wdl")


@pytest.mark.parametrize("rules", ["standard", "aadu-puli", "no-repeat"])
@pytest.mark.parametrize("options", ["sims=0", "sims=9,temperature=1", "ms=1", "sims=9,algorithm=gumbel"])
def test_a_pattern_network_plays_a_whole_game_with_legal_lines(tmp_path, rules, options):
    save_untrained(path := tmp_path / "a.safetensors", load_rules(rules), architecture="patterns")
    agent, game = load_agent(f"{path}:{options}"), Game(rules=rules)
    while not game.outcome:
        (decision,) = agent.decide([game])
        assert decision.policy[game.action_mask() > 0].sum() == pytest.approx(1, abs=1e-5)
        assert sum(decision.wdl) == pytest.approx(1)
        ahead = game
        for move in decision.line:
            ahead = ahead if ahead.outcome else ahead.after(move)
        game.play(decision.move)


def test_each_game_goes_on_with_its_own_graph_and_no_other():
    def reply(*calls):
        agent = load_agent(f"{OLD}:sims=200,graph=true")
        return [agent.decide(games) for games in calls][-1][0].value

    game, other = Game(POSITION), Game()
    line = load_agent(f"{OLD}:sims=200,graph=true").decide([game])[0].line
    later = game.after(line[0]).after(line[1])
    assert reply([game], [later]) == reply([other, game], [other.after("C3")], [later]) != reply([later])
    assert reply([game], [game.after(line[0])], [later]) == reply([game], [later])  # the other side's game
    assert reply([other], [later]) == reply([later], [later]) == reply([later])


def test_temperature_samples_from_the_policy_by_the_seed():
    def moves(temperature, seed=0):
        decisions = load_agent(f"{OLD}:sims=0,temperature={temperature}", seed=seed).decide([Game()] * 2000)
        return [decision.move.action for decision in decisions], decisions[0].policy

    sampled, policy = moves(0.5)
    shares = np.bincount(sampled, minlength=len(policy)) / len(sampled)
    np.testing.assert_allclose(shares, policy**2 / (policy**2).sum(), atol=0.035)
    assert moves(0.5)[0] == sampled != moves(0.5, seed=1)[0]
    assert Counter(moves(0)[0]) == {policy.argmax(): 2000}


def test_the_clock_ends_a_search_and_more_time_buys_more_of_it(monkeypatch):
    def simulations(options):
        agent, ticks = load_agent(f"{OLD}:{options}"), count()
        clock = type("Clock", (), {"perf_counter": staticmethod(lambda: next(ticks) / 1000)})
        for module in (neural, base):
            monkeypatch.setattr(module, "time", clock)
        return agent.decide([Game()])[0].visits.sum()

    assert 0 < simulations("ms=10") < simulations("ms=100") < 100 * 256
    assert simulations("ms=100,sims=50") == 50


@pytest.mark.parametrize("algorithm", ["best-first", "gumbel", "puct"])
@pytest.mark.parametrize("ms", [30, 1000])
def test_a_slow_network_keeps_to_its_time(monkeypatch, algorithm, ms):
    calls = []

    def evaluate(positions):
        calls.append(len(positions))
        return np.sin(positions.sum(axis=1)) / 2

    a_ms_a_call = type("Clock", (), {"perf_counter": staticmethod(lambda: len(calls) / 1000)})
    for module in (neural, base):
        monkeypatch.setattr(module, "time", a_ms_a_call)
    SearchAgent(evaluate, ms=ms, algorithm=algorithm).decide([Game(POSITION)])
    assert 0.6 * ms < len(calls) <= ms + 5


@pytest.mark.parametrize("architecture", ["patterns", "mlp"])
@pytest.mark.parametrize("options", ["sims=0", "sims=50"])
def test_a_network_that_overflows_is_refused_by_name(tmp_path, architecture, options):
    save_untrained(path := tmp_path / "loud.safetensors", load_rules("standard"), architecture=architecture)
    loaded = load_checkpoint(path if architecture == "patterns" else GUIDE)
    save_checkpoint(path, Checkpoint(loaded.info, {k: 30_000 * v for k, v in loaded.weights.items()}))
    with pytest.raises(InputError, match=r"loud\.safetensors overflows"):
        load_agent(f"{path}:{options}").decide([Game(POSITION)])


@pytest.mark.parametrize("algorithm", ["best-first", "gumbel", "puct"])
def test_a_search_ends_with_a_legal_move_when_only_later_positions_overflow(algorithm):
    class Overflowing(base.Evaluator):
        def evaluate(self, leaves, count):
            is_later = leaves.positions[:count, 2:3] < 8
            leaves.logits[:count] = leaves.outcomes[:count, :1] = np.where(is_later, np.nan, 0)

    game = Game(POSITION)
    settings = AgentOptions(sims=300, algorithm=algorithm)
    (decision,) = neural._Searcher(game.rules, settings, Overflowing(), 0).decide([game])
    assert decision.move in game.legal_moves() and decision.visits.sum() >= 299


@pytest.mark.filterwarnings("error")
def test_the_least_temperature_plays_the_policy_s_best_move():
    (decision,) = load_agent(f"{OLD}:sims=20,temperature=1e-320").decide([Game(POSITION)])
    assert decision.move.action == decision.policy.argmax()


def test_a_rounded_table_is_its_numbers_times_each_row_s_step(tmp_path):
    save_untrained(path := tmp_path / "a.safetensors", load_rules("standard"), architecture="patterns")
    loaded = load_checkpoint(path)
    rows, width = loaded.weights["trunk.value_table"].shape
    steps = np.arange(rows, dtype=np.float32)

    def table_from(data):
        stored = {"trunk.value_table": np.frombuffer(data, np.uint8), "trunk.value_table.steps": steps}
        save_checkpoint(path, Checkpoint(loaded.info, loaded.weights | stored))
        return load_checkpoint(path).weights["trunk.value_table"]

    table = table_from(zlib.compress(b"\x02\xff" * (rows * width // 2)))
    assert table[3, :2].tolist() == [6, -3] and table[10, -2:].tolist() == [20, -10]
    for wrong in (b"no zlib", zlib.compress(b"too few")):
        with pytest.raises(InputError, match="damaged"):
            table_from(wrong)
