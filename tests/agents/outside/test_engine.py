import math
import queue
import random
import threading
from contextlib import contextmanager

import pytest
from local_site import save_untrained

from baghzero import __version__
from baghzero.agents import load_agent
from baghzero.agents.outside.engine import Engine, read_limits
from baghzero.agents.outside.thinking import plan_searches
from baghzero.agents.outside.ugi_agent import position_command
from baghzero.agents.spec import parse_spec
from baghzero.env import Game, Side

FIFTH_CAPTURE = "TGXXT/XXXXX/XXXXX/XXXXX/TXXXT t @15 c4"
TIGERS_BLOCKED = "TGGGT/GGXGG/GXGXG/GGXGG/TGGGT t @3 c0"
SHUFFLE = "GGTGX/GGXXT/GGGTG/GTGGG/GGGGG g @0 c2 moves" + " C3D2 C1C2 D2C3 C2C1" * 2
PATIENCE = 300  # seconds, enough to compile a search


@pytest.fixture
def agent(request, tmp_path):
    """The agent that a test names. `patterns` is an untrained network, with the best-first search."""
    if request.param != "patterns":
        return request.param
    save_untrained(path := tmp_path / "a.safetensors", architecture="patterns")
    return str(path)


def transcript(script, agent="minimax", rules=None):
    said = []
    Engine(agent, rules, 0, said.append).run(script.splitlines())
    return said


def answers(script, **options):
    return [line for line in transcript(script, **options) if not line.startswith("info")]


@contextmanager
def conversation(agent):
    """Gives `answer(*commands)`, which sends them to an engine and returns its next line but `info`."""
    heard, said = queue.Queue(), queue.Queue()
    engine = Engine(agent, None, 0, said.put)
    thread = threading.Thread(target=engine.run, args=(iter(heard.get, None),), daemon=True)
    thread.start()

    def answer(*commands, skip="info"):
        for command in commands:
            heard.put(command)
        while (line := said.get(timeout=PATIENCE)).startswith(skip):
            pass
        return line

    try:
        yield answer
    finally:
        heard.put("quit")
        thread.join(PATIENCE)
    assert not thread.is_alive()


def test_the_greeting():
    said = transcript("\ufeffugi\r\n\r\n  isready \nquit\nisready")
    assert said[0] == f"id name baghzero {__version__} minimax" and said[-2:] == ["ugiok", "readyok"]
    assert [line.split()[2] for line in said if line.startswith("option")] == ["Seed", "Rules"]


@pytest.mark.parametrize(
    ("position", "expected"),
    [
        ("startpos", "true false none"),
        ("startpos moves c3", "false false none"),
        ("startpos moves C3\nuginewgame", "true false none"),
        (f"fen {FIFTH_CAPTURE} moves A1C1", "true true p2win"),
        (f"fen {TIGERS_BLOCKED}", "false true p1win"),
        (f"fen {SHUFFLE}", "true true draw"),
    ],
)
def test_positions_and_queries(position, expected):
    said = transcript(f"position {position}\nquery p1turn\nquery gameover\nquery result")
    assert said == [f"response {word}" for word in expected.split()]


@pytest.mark.parametrize("agent", ["minimax", "mcts", "pretrained", "patterns"], indirect=True)
def test_every_kind_of_go_takes_the_winning_capture(agent):
    kinds = ["", "depth 2", "nodes 50", "movetime 300", "p1time 9000 p2time 9000 p1inc 0 p2inc 50"]
    script = f"position fen {FIFTH_CAPTURE}\n" + "".join(f"go {kind}\n" for kind in kinds)
    said = answers(script, agent="mcts:sims=200" if agent == "mcts" else agent)
    assert said == ["bestmove A1C1"] * len(kinds)


def test_depth_and_nodes_are_searched_and_reported():
    *infos, best = transcript("go depth 3")
    assert [line.split()[2] for line in infos] == ["1", "2", "3"]
    line = infos[-1].partition(" pv ")[2].split()
    assert Game(moves=line).ply == 3 and best == f"bestmove {line[0]}"
    assert " nodes 70 " in transcript("go nodes 70", "mcts")[-2]


@pytest.mark.parametrize("agent", ["minimax", "mcts", "pretrained"])
def test_an_agent_is_loaded_once_whatever_its_limits(agent, monkeypatch):
    loaded = []
    monkeypatch.setattr(
        "baghzero.agents.outside.engine.load_agent", lambda *given: loaded.append(given) or load_agent(*given)
    )
    said = answers("go movetime 11\ngo movetime 23\ngo depth 2 nodes 40\ngo", agent=agent)
    assert len(loaded) == 1 and all(Game().play(line.split()[1]) for line in said) and len(said) == 4


@pytest.mark.parametrize(("agent", "on_the_root"), [("mcts:sims=30", 0), ("pretrained:sims=30", 1)])
def test_a_calls_limit_holds_for_that_call_only(agent, on_the_root):
    """Best-first search spends its first simulation on expanding the root."""
    player = load_agent(agent)
    visits = [player.decide([Game()], **limits)[0].visits.sum() for limits in ({"sims": 90}, {})]
    assert visits == [90 - on_the_root, 30 - on_the_root]


def test_rollout_search_stops_on_the_clock():
    *infos, best = transcript("go movetime 1", "mcts")
    assert int(infos[-1].split()[2]) < 200_000 and Game().play(best.split()[1])


@pytest.mark.parametrize(
    ("agent", "go"),
    [
        ("minimax", "infinite"),
        ("minimax", "depth 64"),
        ("minimax", "movetime 3000000"),
        ("pretrained", "infinite"),
        ("patterns", "infinite"),
        ("patterns", "movetime 3000000"),
        ("random", "infinite"),
    ],
    indirect=["agent"],
)
def test_stop_and_isready_are_answered_during_a_search(agent, go):
    with conversation(agent) as answer:
        assert " pv " in answer(f"go {go}", skip=())
        assert answer("isready") == "readyok"
        assert Game().play(answer("stop").removeprefix("bestmove "))
        assert answer("stop", "go depth 1 nodes 1").startswith("bestmove") and answer("isready") == "readyok"


@pytest.mark.parametrize("command", ["setoption name Seed value 3", "go depth 64", "go depth x"])
def test_stop_and_quit_are_heard_behind_a_command_that_follows_a_search(command):
    with conversation("minimax") as answer:
        assert answer("go depth 64", f"position fen {FIFTH_CAPTURE}", command, "isready") == "readyok"
        assert Game().play(answer("stop").removeprefix("bestmove "))
        if command.startswith("go"):
            assert answer() == ("bestmove A1C1" if "64" in command else "bestmove 0000")
        assert answer("position startpos", "go depth 64", command, "isready") == "readyok"


def last_move(game):
    return game.legal_moves()[-1]


@pytest.mark.parametrize(
    "agent",
    [
        "minimax",
        "mcts",
        "pretrained",
        "pretrained:sims=0",
        "patterns",
        "random",
        f"python:{__name__}:last_move",
    ],
    indirect=True,
)
def test_every_agent_keeps_to_searchmoves(agent):
    kinds = ["depth 2 nodes 30 searchmoves B2 C3", "searchmoves b2 c3 movetime 30", "searchmoves B2 C3"]
    said = answers("".join(f"go {kind}\n" for kind in kinds), agent=agent)
    assert len(said) == 3 and set(said) <= {"bestmove B2", "bestmove C3"}


def test_searchmoves_gives_the_move_and_score_of_a_search_of_those_moves_alone():
    chance, game, minimax = random.Random(0), Game(), load_agent("minimax:depth=3")
    while not game.outcome:
        if len(legal := game.legal_moves()) > 3:
            listed = chance.sample(legal, 3)
            names = " ".join(map(str, listed))
            *_, info, best = transcript(f"{position_command(game)}\ngo depth 3 searchmoves {names}")
            chosen = game.copy().play(best.split()[1])
            value = minimax.choose(game, listed).value
            assert chosen in listed and minimax.choose(game, [chosen]).value == value
            assert math.tanh(int(info.split()[5]) / 300) == pytest.approx(value, abs=0.002)
        game.play(chance.choice(legal))


def test_an_illegal_move_in_searchmoves_is_named():
    info, best = transcript("go searchmoves C3 A1")
    assert "A1 is illegal" in info and best == "bestmove 0000"


def test_a_bad_position_is_a_game_over_without_a_result():
    info, *responses = transcript("position fen not a position\nquery gameover\nquery result")
    assert info.startswith("info string") and responses == ["response true", "response none"]


def test_options_set_the_rules_and_the_seed():
    script = (
        "setoption name rules value standard:captures_to_win=1\nposition startpos moves B1 A1C1\nquery result"
    )
    assert transcript(script) == ["response p2win"]
    moves = [answers(f"setoption name Seed value {seed}" + "\ngo" * 9, agent="random") for seed in (1, 1, 2)]
    assert moves[0] == moves[1] != moves[2]


@pytest.mark.parametrize(
    "mistake",
    ["position startpos moves A1", "position fen \x1b[2J", "position", f"position fen {TIGERS_BLOCKED}"],
)
def test_no_move_is_given_without_a_playable_position(mistake):
    said = transcript(f"{mistake}\ngo depth 1\nposition fen {FIFTH_CAPTURE}\ngo depth 1")
    assert said[0].startswith("info string") and all(map(str.isprintable, said))
    assert [line for line in said if line.startswith("bestmove")] == ["bestmove 0000", "bestmove A1C1"]


def test_every_go_gets_one_answer_whatever_is_sent():
    commands = ["go", "go", "stop", "position", "query", "setoption", "isready", "uginewgame", "\0"]
    words = ["startpos", "fen", "moves", "C3", "A1B1", "depth", "movetime", "p1time", "infinite"]
    words += ["name", "Seed", "Rules", "value", "searchmoves", "1", "-5", "²", "1e9"]
    chance = random.Random(0)
    script = [[chance.choice(commands), *chance.choices(words, k=chance.randrange(5))] for _ in range(1500)]
    said = transcript("\n".join(map(" ".join, script)), "random")
    assert sum(line.startswith("bestmove") for line in said) == sum(line[0] == "go" for line in script)


def test_a_plan_keeps_within_the_clock_and_the_agents_own_limits():
    chance = random.Random(0)
    for _ in range(300):
        left, increment = chance.randint(10, 10**7), chance.randint(0, 10**4)
        limits = read_limits(f"p1time 1 p2time {left} p2inc {increment}".split(), Side.TIGER)
        plan = plan_searches(parse_spec("pretrained:sims=30"), limits)
        assert left / 60 < sum(step["ms"] for step in plan) <= left / 2
        assert all(step["sims"] == 30 for step in plan)
    assert plan_searches(parse_spec("minimax:depth=2"), {"depth": 9})[-1] == {"depth": 2}


def test_a_long_game_keeps_a_reserve_on_the_clock_although_the_host_lags():
    left, increment, lag = 1000, 100, 5
    for _ in range(200):
        left += increment - lag - read_limits(f"p1time {left} p1inc {increment}".split(), Side.GOAT)["ms"]
        assert left > 5 * increment


def test_a_bad_agent_is_refused_before_the_protocol_starts(cli):
    refused = cli("engine", "minimax:depth=0")
    assert (refused.status, refused.out) == (2, "")
