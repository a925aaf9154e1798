from collections import Counter
from itertools import count

import numpy as np
import pytest
from places import DATA

from baghzero.agents import load_agent, neural
from baghzero.agents.search import batched
from baghzero.env import Game

OLD = DATA / "checkpoint-mlp-v1.safetensors"
POSITION = "TGGXT/GGXXX/GXGTG/XXXGG/TGXGX t @8 c1"


@pytest.mark.parametrize(
    ("algorithm", "visits", "value"),
    [("gumbel", [8, 24, 24, 60, 8, 60, 8, 8], 0.11104), ("puct", [48, 27, 1, 65, 13, 22, 23, 1], 0.02633)],
)
def test_a_checkpoint_of_version_1_searches_as_its_release_did(algorithm, visits, value):
    decision = load_agent(f"{OLD}:sims=200,algorithm={algorithm}").decide([Game(POSITION)])[0]
    assert decision.visits[decision.visits > 0].tolist() == visits
    assert decision.value == pytest.approx(value, abs=1e-4)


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
        for module in (neural, batched):
            monkeypatch.setattr(module, "time", clock)
        return agent.decide([Game()])[0].visits.sum()

    assert 0 < simulations("ms=10") < simulations("ms=100") < 100 * 256
    assert simulations("ms=100,sims=50") == 50
