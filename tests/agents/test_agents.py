import random
import shutil
import subprocess
import sys
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from baghzero.agents import Agent, load_agent
from baghzero.agents.checkpoint import Checkpoint, CheckpointInfo, save_checkpoint
from baghzero.agents.mlp_weights import mlp_shapes
from baghzero.agents.settings import NetworkSettings, SearchSettings
from baghzero.agents.spec import AgentSpec, agent_identity, parse_spec, resolve_rules
from baghzero.arena.tournaments.entrants import gather_entrants
from baghzero.env import Game, InputError, Side
from baghzero.env.rules import RULE_SETS, STANDARD

BUILT_IN = ["random", "minimax:depth=2", "mcts:sims=30"]


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield tmp_path
    sys.modules.pop("mine", None)


@pytest.mark.parametrize(
    ("text", "kind", "options"),
    [
        ("random", "random", {}),
        (" Minimax: Depth = 6, ms=100 ", "minimax", {"depth": 6, "ms": 100}),
        ("minimax", "minimax", {"depth": 4}),
        ("mcts", "mcts", {"sims": 800}),
        ("perfect", "perfect", {}),
        ("pretrained:sims=0,search=PUCT,c=1.5", "pretrained", {"sims": 0, "search": "puct", "c": 1.5}),
    ],
)
def test_names_and_options(text, kind, options):
    assert parse_spec(text) == AgentSpec(kind, None, options) == parse_spec(str(parse_spec(text)))


@pytest.mark.parametrize(
    ("text", "source", "options"),
    [
        ("python:my.Bots:Best.choose", "my.Bots:Best.choose", {}),
        ("python:mine:choose:Timeout=90", "mine:choose", {"timeout": 90}),
        (r"python:mine:Net:weights=C:\Runs\A.pt,t=07", "mine:Net", {"weights": r"C:\Runs\A.pt", "t": "07"}),
        ("UGI: baghzero engine minimax:depth=4", "baghzero engine minimax:depth=4", {}),
        (r"ugi:C:\My\engine.exe --level=3", r"C:\My\engine.exe --level=3", {}),
        ("ugi:MS=50, Book File=My.bin:./engine a:b=c", "./engine a:b=c", {"ms": 50, "book_file": "My.bin"}),
    ],
)
def test_outside_agents_keep_their_source_as_it_is(text, source, options):
    spec = AgentSpec(text.partition(":")[0].lower(), None, options, source)
    assert parse_spec(text) == spec == parse_spec(str(spec))


@pytest.mark.skipif(sys.platform == "win32", reason="Windows allows no colon in a name")
@pytest.mark.parametrize(
    "name",
    ["run", "my run é", "12:30", r"C:\runs\lr=0.1", "sweep:lr=0.1", "a,b=c", "./random", "ugi", "mcts:old"],
)
def test_paths_keep_their_odd_characters(name, folder):
    (folder / name).mkdir()
    for suffix, options in (("", {}), (":sims=5", {"sims": 5})):
        if name == "mcts:old" and suffix:
            name = f"./{name}"
        parsed = parse_spec(name + suffix)
        assert parsed == AgentSpec("checkpoint", Path(name), options) == parse_spec(str(parsed))
    assert parse_spec("random").kind == "random"


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        (" ", "empty"),
        ("minmax:depth=3", "Did you mean 'minimax'"),
        ("minimax:dept=3", "Did you mean 'depth'"),
        ("minimax:6", "name=value"),
        ("minimax:depth=2:ms=3", "whole number"),
        ("minimax:depth=0", "from 1 to 64"),
        ("minimax:depth=2.5", "whole number"),
        ("minimax:ms=nan", "whole number"),
        ("minimax:depth=2,depth=3", "twice"),
        ("mcts:sims=99999999999", "from 1 to 1000000"),
        ("random:sims=1", "takes none"),
        ("runs/none:sims=4", "no checkpoint or run folder at runs/none\\."),
        ("python:mine", "python:module:callable"),
        ("python:mine.py:choose", "python:module:callable"),
        ("python:no_such_module:choose", "No module named"),
        ("python:math:choose", "no attribute 'choose'"),
        ("python:math:pi", "must be a function"),
        ("python:math:sin:timout=3", "Did you mean 'timeout'"),
        ("ugi:", "ugi:COMMAND"),
        ("ugi:ms=50", "ugi:COMMAND"),
        ("ugi:ms=fast:engine", "whole number"),
        ("ugi:no-such-engine --fast", "Cannot run 'no-such-engine'"),
        ("ugi:'engine", "quotation"),
        (Path("random"), "no checkpoint or run folder at random"),
        (None, "not None"),
    ],
)
def test_a_bad_agent_is_refused_with_the_reason(text, complaint, folder):
    with pytest.raises(InputError, match=complaint):
        load_agent(text)


def test_mangled_names_parse_or_are_refused(folder):
    pieces = [
        "minimax",
        "mcts",
        "python",
        "ugi",
        "pretrained",
        "depth",
        "sims",
        *":::==,/\\.~ -19é\0\n",
        "x" * 300,
    ]
    chance, parsed = random.Random(0), 0
    for _ in range(3000):
        try:
            spec = parse_spec("".join(chance.choices(pieces, k=chance.randint(1, 6))))
        except InputError:
            continue
        parsed += 1
        assert parse_spec(str(spec)) == spec
    assert parsed > 50


def test_one_player_has_one_identity(folder):
    assert (
        agent_identity("MINIMAX") == agent_identity("minimax:depth=04") != agent_identity("minimax:depth=5")
    )
    assert agent_identity("minimax:ms=5,depth=3") == agent_identity("minimax:depth=3,ms=5")
    (folder / "mine.py").write_text("choose = min")
    before = agent_identity("python:mine:choose")
    (folder / "mine.py").write_text("choose = max")
    assert agent_identity("python:mine:choose") != before


def save_network(path, rules, seed=0):
    network, chance = NetworkSettings(architecture="mlp"), np.random.default_rng(seed)
    weights = {name: chance.random(shape, np.float32) for name, shape in mlp_shapes(rules, network).items()}
    path.parent.mkdir(parents=True, exist_ok=True)
    save_checkpoint(path, Checkpoint(CheckpointInfo(rules, network, SearchSettings(sims=7), 1), weights))


def test_a_checkpoint_is_known_by_its_content_and_brings_its_rules(folder):
    rules = RULE_SETS["aadu-puli"]
    save_network(folder / "my run é/checkpoints/1.safetensors", rules, seed=1)
    save_network(folder / "my run é/checkpoints/2.safetensors", rules, seed=2)
    shutil.copy("my run é/checkpoints/2.safetensors", "copy")
    assert agent_identity("my run é") == agent_identity("copy:sims=7") != agent_identity("copy:sims=8")
    assert agent_identity("my run é") != agent_identity("my run é/checkpoints/1.safetensors")
    assert resolve_rules(["random", "copy"], None) == rules
    save_network(folder / "short.safetensors", replace(rules, move_limit=30), seed=1)
    for pair in (["short.safetensors", "copy"], ["copy", "short.safetensors"]):
        assert resolve_rules(pair, None) == rules
    assert load_agent("my run é:sims=3").settings.sims == 3
    assert resolve_rules([load_agent(Path("my run é"))], None) == rules
    for spec in ("copy:smis=3", "copy:sims=-1", "copy:path=x", "copy:noise_share=0.5"):
        with pytest.raises(InputError):
            load_agent(spec)
    with pytest.raises(InputError, match="other rules"):
        resolve_rules(["copy"], "standard")


def test_rules_are_the_given_ones_or_the_standard_ones():
    assert resolve_rules(BUILT_IN, None) == STANDARD
    assert resolve_rules(BUILT_IN, "aadu-puli") == RULE_SETS["aadu-puli"]


@pytest.mark.parametrize("spec", BUILT_IN)
@pytest.mark.parametrize("rules", RULE_SETS)
def test_agents_play_whole_games_and_repeat_them_from_a_seed(spec, rules):
    def played(seed):
        agent, game = load_agent(spec, rules, seed), Game(rules=rules)
        assert isinstance(agent, Agent) and agent.decide([]) == []
        while not game.outcome:
            before = game.positions
            [decision] = agent.decide([game])
            assert game.positions == before and decision.line[0] == decision.move
            game.play(decision.move)
        with pytest.raises(InputError, match="the game is over"):
            agent.decide([game])
        return game.moves

    assert played(1) == played(1) != played(2)


def test_random_moves_are_uniform():
    counts = Counter(decision.move for decision in load_agent("random").decide([Game()] * 4200))
    assert len(counts) == 21 and all(140 < count < 260 for count in counts.values())


def test_rollout_search_wins_with_the_goats_where_random_moves_do_not():
    def goat_wins(spec):
        agents, wins = {Side.GOAT: load_agent(spec), Side.TIGER: load_agent("random")}, 0
        for _ in range(6):
            game = Game()
            while not game.outcome:
                game.play(agents[game.turn].decide([game])[0].move)
            wins += game.outcome.winner == Side.GOAT
        return wins

    assert goat_wins("random") == 0 and goat_wins("mcts:sims=400") >= 2


def test_rollout_search_accounts_for_every_simulation():
    [decision] = load_agent("mcts:sims=5000").decide([Game()])
    assert decision.visits.sum() == 5000 and decision.visits.argmax() == decision.move.action
    assert ((decision.policy > 0) == Game().action_mask()).all()


USERS_MODULE = """
import sys
from pathlib import Path
from baghzero.agents import Decision

def by_move(game): return game.legal_moves()[0]
def by_name(game): print("thinking"); return "b1"
def by_number(game): return game.action_mask().argmax()
def by_playing(game): return game.play("B1")

class Batched:
    def __init__(self, seed): self.seed = seed
    def decide(self, games): return [Decision(game.legal_moves()[0], value=self.seed) for game in games]

class Short:
    def decide(self, games): return []

def raising(game): return 1 / 0
def exiting(game): sys.exit("enough")
def illegal(game): return "A1"
def silent(game): pass

calls = iter(range(100))
def now_and_then(game): return ["C3"][next(calls) == 1]

def with_options(game, name: str, scale, greedy=True):
    return Decision(name, value=scale * (1 if greedy else -1))

class FromFile:
    def __init__(self, weights: Path, seed): self.move = weights.read_text()
    def decide(self, games): return [self.move for game in games]

instance = Short()

class Fussy:
    def decide(self, games): return [["C3"][game.ply] for game in games]
"""


@pytest.mark.parametrize("name", ["by_move", "by_name", "by_number", "by_playing", "Batched"])
def test_a_users_agent_is_found_in_the_current_folder(name, folder, capsys):
    (folder / "mine.py").write_text(USERS_MODULE)
    game = Game()
    decisions = load_agent(f"python:mine:{name}", seed=1).decide([game, game])
    assert [decision.move.name for decision in decisions] == ["B1", "B1"]
    assert decisions[0].value == (1 if name == "Batched" else None)
    assert game.ply == 0 and capsys.readouterr().out == ""


@pytest.mark.parametrize("imported", [False, True])
def test_a_users_agent_gets_its_options(imported, folder, monkeypatch):
    (folder / "mine.py").write_text(USERS_MODULE)
    if imported:
        monkeypatch.syspath_prepend(folder)
        __import__("mine")
    [decision] = load_agent("python:mine:with_options:name=C3,scale=5e-1,greedy=False").decide([Game()])
    assert (decision.move.name, decision.value) == ("C3", -0.5)
    for weights, move in (("007", "B2"), ("Net [A].pt", "D4")):
        (folder / weights).write_text(move)
        [entrant] = gather_entrants([f"python:mine:FromFile:weights={weights},timeout=60"])
        assert load_agent(str(entrant.spec)).decide([Game()])[0].move.name == move


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("raising", "ZeroDivisionError"),
        ("exiting", "SystemExit: enough"),
        ("illegal", "A1 is occupied"),
        ("silent", "None, which is not a move"),
        ("Short", "not 0 for 1"),
        ("FromFile", "missing 1 required.*'weights'"),
        ("FromFile:weigths=x", "Did you mean 'weights'"),
        ("instance:weights=x", "takes no options"),
    ],
)
def test_a_users_agent_fails_with_the_reason(name, reason, folder):
    (folder / "mine.py").write_text(USERS_MODULE)
    with pytest.raises(InputError, match=f"python:mine:{name.partition(':')[0]}.*{reason}"):
        load_agent(f"python:mine:{name}").decide([Game()])


@pytest.mark.parametrize(("name", "moves"), [("now_and_then", []), ("Fussy", ["B1"]), ("by_name", ["B1"])])
def test_a_fault_costs_only_its_own_game(name, moves, folder):
    (folder / "mine.py").write_text(USERS_MODULE)
    outcomes = [
        each.answer for each in load_agent(f"python:mine:{name}").attempt([Game(), Game(moves=moves), Game()])
    ]
    assert [isinstance(outcome, InputError) for outcome in outcomes] == [False, True, False]


def test_classical_agents_need_neither_torch_nor_dask():
    code = (
        "import sys, baghzero.execution.workers as w, baghzero.agents as a; a.load_agent('minimax');"
        "print({'torch', 'dask'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
