"""Paths and live objects, wherever an AGENT is taken."""

import pickle
import shutil
import threading
from pathlib import Path

import gymnasium
import pytest

from baghzero.agents import Decision, load_agent
from baghzero.agents.checkpoint import SHIPPED
from baghzero.arena import play_match, play_tournament
from baghzero.arena.grading.grades import grade
from baghzero.arena.match.entrant import Entrant
from baghzero.env import Game, InputError
from baghzero.execution.executor import Executor
from baghzero.execution.workers import open_executor
from baghzero.support.tensor_file import TensorFormat

SHORT = {"games": 2, "rules": "standard:move_limit=20"}


class Counting:
    def __init__(self):
        self.moves = 0

    def decide(self, games):
        self.moves += len(games)
        return [Decision(game.legal_moves()[0]) for game in games]


def test_a_live_agent_plays_itself_and_not_a_copy():
    agent = Counting()
    result = play_match(agent, agent, **SHORT)
    assert result.first == "Counting" and agent.moves == sum(len(played.moves) for played in result.played)
    assert load_agent(agent) is agent


def test_a_live_function_forfeits_its_illegal_moves():
    def stubborn(game):
        return "A1"

    assert [each["agent"] for each in play_match(stubborn, "random", **SHORT).report()["forfeits"]] == [
        "stubborn"
    ] * 2


def test_a_path_plays_as_its_name_does():
    assert (
        play_match(SHIPPED["pretrained"], "random", **SHORT).report()
        == play_match(str(SHIPPED["pretrained"]), "random", **SHORT).report()
    )


def test_live_agents_travel_to_workers_or_are_refused():
    locked = Counting()
    locked.lock = threading.Lock()
    network = load_agent("pretrained:sims=4")
    network.decide([Game()])
    with open_executor(1) as executor:
        travelled = play_match(lambda game: game.legal_moves()[-1], "random", executor=executor, **SHORT)
        assert (
            grade(network, sample=40, executor=executor)["optimal"]
            == grade("pretrained:sims=4", sample=40)["optimal"]
        )
        with pytest.raises(InputError, match="cannot be sent to a worker.*lock"):
            play_match(locked, "random", executor=executor, **SHORT)
    assert travelled.played == play_match(lambda game: game.legal_moves()[-1], "random", **SHORT).played


def test_a_tournament_tells_live_agents_apart_and_never_reuses_their_games(tmp_path):
    one, other = Counting(), Counting()
    play_tournament([one, "random"], tmp_path, seed=1, **SHORT)
    for seed in (0, 0, 1):
        standings = play_tournament([one, other, one, "random"], tmp_path, anchor=other, seed=seed, **SHORT)
        assert [entrant.name for entrant in standings.entrants] == ["Counting", "Counting#2", "random"]
        assert (standings.anchor, standings.new_games) == (1, 6)


@pytest.mark.parametrize("opponent", [SHIPPED["pretrained"], Counting, lambda game: game.legal_moves()[0]])
def test_the_versus_environment_takes_them(opponent):
    env = gymnasium.make("BaghChalVersus-v0", side="tiger", opponent=opponent)
    env.reset(seed=0)
    assert env.unwrapped.game.ply == 1


class Posting(Executor):
    """Runs each unit from its pickle, as a worker does, and notes the pickle's size."""

    def __init__(self, shares_disk):
        self.shares_disk = shares_disk
        self.sizes = []

    def submit(self, function, *args):
        self.sizes.append(len(sent := pickle.dumps(args)))
        return super().submit(function, *pickle.loads(sent))


@pytest.mark.parametrize("shares_disk", [True, False])
def test_a_checkpoint_is_read_once_and_travels_only_to_workers_without_it(shares_disk, tmp_path, monkeypatch):
    path = Path(shutil.copy(SHIPPED["pretrained-aadu-puli"], tmp_path))
    reads, read = [], TensorFormat.read
    monkeypatch.setattr(TensorFormat, "read", lambda kind, file: reads.append(file) or read(kind, file))
    executor = Posting(shares_disk)
    result = play_match(f"{path}:sims=0", "random", games=4, executor=executor)
    assert len(result.played) == 4 and reads == [path]
    assert [size > path.stat().st_size for size in executor.sizes] == [not shares_disk] * 2


def test_a_checkpoint_that_changes_after_it_entered_is_refused(tmp_path):
    path = shutil.copy(SHIPPED["pretrained-aadu-puli"], tmp_path)
    entrant = Entrant.named(path)
    shutil.copy(SHIPPED["pretrained"], path)
    with pytest.raises(InputError, match="changed or removed"):
        entrant.load(Game().rules, 0)
