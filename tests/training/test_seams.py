"""What a researcher can change: each resumes exactly, runs anywhere, and says what it learned from."""

import shutil
from contextlib import nullcontext
from functools import partial

import numpy as np
import pytest
import torch
from places import DATA
from small_games import OBLONG, small_table
from tiny_runs import TINY, quickly, same_weights, stop_at, train_tiny

from baghzero.agents import load_agent, load_network, save_network
from baghzero.agents.checkpoint import load_checkpoint, read_info
from baghzero.agents.network import ARCHITECTURES, register_architecture
from baghzero.arena import play_match
from baghzero.arena.records import GameRecord, format_games
from baghzero.env import Game, InputError
from baghzero.execution.workers import open_executor
from baghzero.training import train
from baghzero.training.experiments.compare import compare
from baghzero.training.export import encode_games, export_replay
from baghzero.training.learning import register_head, register_optimizer, register_schedule
from baghzero.training.learning.heads import HEADS
from baghzero.training.learning.optimizers import OPTIMIZERS, SCHEDULES
from baghzero.training.parts import strip_prefix
from baghzero.training.run_folder import RunFolder

SHORT = {"iterations": 4, "search.sims": 4, "evaluation.checkpoints": 2}
RIVAL = DATA / "checkpoint-mlp-v1.safetensors"
OWN_PARTS = {"network.heads": "captures", "learner.optimizer": "counting", "learner.schedule": "halved"}
RECIPES = {
    "separate": {"network.sides": "separate"},
    "separate conv": {"network": {"sides": "separate", "architecture": "conv", "width": 4}},
    "adamw": {"learner.optimizer": "adamw", "learner.schedule": "cosine"},
    "fixed opponent": {"selfplay.side": "goat", "selfplay.opponent": "random"},
    "checkpoint opponent": {"selfplay.opponent": f"{RIVAL}:sims=2", "network.sides": "separate", **OWN_PARTS},
    "league": {"selfplay.opponent": "league", "learner.optimizer": "sgd"},
    "records": {"learner.data": "games.pgn", "network.heads": "captures"},
    "patterns under gumbel": {"network": {"architecture": "patterns", "width": 64}},
}
# These begin from the default preset: a pattern network under a best-first search.
PATTERN_RECIPES = {
    "patterns": {},
    "patterns, own parts": OWN_PARTS,
    "patterns, separate": {"network.sides": "separate", "learner.optimizer": "soap"},
    "patterns, fixed opponent": {"selfplay.side": "tiger", "selfplay.opponent": "minimax:depth=1"},
    "patterns, league": {"selfplay.opponent": "league", "learner.optimizer": "sgd"},
    "patterns, records": {"learner.data": "games.pgn"},
    "patterns, aadu-puli": {"rules": "aadu-puli"},
    "patterns, no-repeat": {"rules": "no-repeat"},
    "mlp under best-first": {"network": {"architecture": "mlp", "width": 16}},
    "own trunk under best-first": {"network": {"architecture": "plain", "width": 16}},
}


def train_recipe(folder, recipe, changes=None, **arguments):
    preset, own = ("gumbel", RECIPES[recipe]) if recipe in RECIPES else ("default", PATTERN_RECIPES[recipe])
    return train_tiny(folder, SHORT | own | (changes or {}), preset, **arguments)


def plain_trunk(layout, width, _blocks):
    return torch.nn.Sequential(torch.nn.Linear(layout.size, width), torch.nn.Dropout(0.1), torch.nn.ReLU())


class Counting(torch.optim.SGD):
    """Keeps a number in its groups, as some optimisers do."""

    def step(self):
        for group in self.param_groups:
            group["count"] = group.get("count", 0) + 1
            group["lr"] /= group["count"] ** 0.5
        super().step()


@pytest.fixture(scope="module", autouse=True)
def home(tmp_path_factory):
    """Holds the runs that tests share."""
    folder = tmp_path_factory.mktemp("seams")
    games = play_match("minimax:depth=1", "random", games=8).played
    (folder / "games.pgn").write_text(format_games(GameRecord(each.game) for each in games))
    with quickly(), pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        for registry in (ARCHITECTURES, HEADS, OPTIMIZERS, SCHEDULES):
            patch.setattr(registry, "added", {})
        register_architecture("plain", plain_trunk)
        register_head("captures", lambda game: game[-1].captured if len(game) > 2 else None)
        register_optimizer("counting", partial(Counting, momentum=0.5))
        register_schedule("halved", lambda progress: 0.5**progress)
        yield folder


@pytest.fixture(scope="module")
def run_of(home):
    def run(recipe):
        folder = home / recipe
        return folder if folder.exists() else train_recipe(folder, recipe)

    return run


@pytest.mark.parametrize("recipe", RECIPES | PATTERN_RECIPES)
def test_a_stopped_run_resumes_to_the_same_weights(recipe, run_of, tmp_path):
    halfway = load_checkpoint(train_recipe(tmp_path, recipe, callbacks=[stop_at(2)]))
    assert halfway.info.iteration == 2
    assert same_weights(train(run_dir=tmp_path, resume=True, quiet=True), run_of(recipe))
    for name, array in load_checkpoint(tmp_path).weights.items():
        if name.endswith(("_table", "outcome.weight", "captures.weight")):
            assert (array != halfway.weights[name]).any(), name
    game = Game(rules=halfway.info.rules)
    assert load_agent(f"{tmp_path}:sims=4").decide([game])[0].move in game.legal_moves()


@pytest.mark.parametrize("scheduler", [None, "local"])
def test_workers_give_the_same_weights_and_need_none_of_the_user_s_code(
    scheduler, run_of, tmp_path, monkeypatch
):
    recipes = {
        recipe: run_of(recipe)
        for recipe in ("checkpoint opponent", "league", "patterns", "patterns, own parts")
    }
    with open_executor(1, scheduler) as executor:
        monkeypatch.setattr("baghzero.training.run.open_executor", lambda *_: nullcontext(executor))
        for recipe, here in recipes.items():
            assert same_weights(train_recipe(tmp_path / recipe, recipe, {"workers": 1}), here)


def test_the_textbook_preset_labels_whole_games_with_their_results(tmp_path):
    small = {key: value for key, value in (TINY["gumbel"] | SHORT).items() if key != "selfplay.max_plies"}
    changes = small | {"rules": "standard:move_limit=40", "learner.buffer": 5000}
    folder = RunFolder(train("alphazero", overrides=changes, run_dir=tmp_path / "whole", quiet=True))
    samples = strip_prefix("replay/samples/", folder.last_state().arrays)
    outcomes = set(zip(samples["value"].tolist(), samples["draw"].tolist(), strict=True))
    assert {(1, 0), (-1, 0), (0, 1)} == outcomes
    assert (samples["positions"][:, 2] == 20).sum() == folder.read_metrics()[-1]["games"]

    train("alphazero", overrides=changes, run_dir=tmp_path / "parts", quiet=True, callbacks=[stop_at(1)])
    assert same_weights(train(run_dir=tmp_path / "parts", resume=True, quiet=True), folder.path)


@pytest.mark.parametrize("recipe", ["separate", "patterns, separate"])
def test_a_side_frozen_on_resuming_stays_as_it_was(recipe, run_of, tmp_path):
    folder = shutil.copytree(run_of(recipe), tmp_path / "run")
    train(run_dir=folder, resume=True, overrides={"iterations": 6, "selfplay.side": "goat"}, quiet=True)
    assert same_weights(folder, run_of(recipe), "tiger.")
    assert not same_weights(folder, run_of(recipe), "goat.")


@pytest.mark.parametrize("changes", [{}, {"network.sides": "separate", "network.heads": "captures"}])
def test_a_pattern_run_starts_from_another_s_weights(changes, run_of, tmp_path):
    still = {"iterations": 1, "seed": 3, "learner": {"learning_rate": 1e-9, "table_rate": 0}}
    run = train_recipe(tmp_path, "patterns", still | changes, init_from=run_of("patterns"))
    weights = load_checkpoint(run).weights
    for name, array in load_checkpoint(run_of("patterns")).weights.items():
        for side in ("goat.", "tiger.") if changes else ("",):
            np.testing.assert_allclose(weights[side + name], array, atol=1e-6)


def test_a_warm_start_adjusts_a_table_s_rows_and_does_not_overwrite_them(run_of, tmp_path):
    """From an empty accumulator, Adagrad moves a row by the whole rate, however small its gradient is."""
    changes = {"iterations": 1, "learner.table_rate": 0.1}
    run = train_recipe(tmp_path, "patterns", changes, init_from=run_of("patterns"))
    before, after = (load_checkpoint(each).weights["trunk.value_table"] for each in (run_of("patterns"), run))
    steps = np.sqrt(np.square(after - before).mean(axis=1))
    assert np.median(steps[steps > 0]) < 0.03


def test_a_pattern_network_is_loaded_as_a_module_tuned_and_saved(run_of, tmp_path):
    network = load_network(run_of("patterns, own parts"))
    assert same_weights(save_network(network, tmp_path / "same.safetensors"), run_of("patterns, own parts"))
    inputs, columns = map(torch.from_numpy, encode_games([Game()]))
    centre = columns[:, Game(moves=["C3"]).moves[0].action]
    optimizer = torch.optim.Adam(network.parameters(), lr=0.05)
    for _ in range(5):
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(network(inputs)[0], centre).backward()
        optimizer.step()
    tuned = save_network(network, tmp_path / "tuned.safetensors")
    assert load_agent(f"{tuned}:sims=0").decide([Game()])[0].move.name == "C3"


@pytest.mark.parametrize("recipe", ["separate", "separate conv", "patterns, separate"])
def test_each_side_is_answered_by_its_own_network(recipe, run_of):
    both, agent = load_network(run_of(recipe)), load_agent(f"{run_of(recipe)}:sims=0")
    games = [Game(), Game(moves=["B2"])]
    inputs, columns = map(torch.from_numpy, encode_games(games))
    for row, (own, decision) in enumerate(zip((both.goat, both.tiger), agent.decide(games), strict=True)):
        legal = [move.action for move in games[row].legal_moves()]
        for network in (own, both):
            policy = network(inputs)[0][row, columns[row, legal]].softmax(dim=0).detach()
            np.testing.assert_allclose(decision.policy[legal], policy, atol=1e-5)


def test_the_league_gains_a_member_each_tenth_of_the_run_whatever_the_checkpoints(tmp_path):
    often, once = (
        train_recipe(tmp_path / str(count), "league", {"iterations": 20, "evaluation.checkpoints": count})
        for count in (10, 1)
    )
    assert same_weights(often, once)
    league = strip_prefix("actors/league/", RunFolder(once).last_state().arrays)
    assert {name.split("/")[0] for name in league} == set("0123456789")
    for number, path in enumerate(sorted((often / "checkpoints").iterdir())[:-1], 1):
        expected = load_checkpoint(path).weights["outcome.bias"]
        np.testing.assert_array_equal(league[f"{number}/outcome.bias"], expected)


def test_what_taught_a_network_follows_it_into_later_runs_and_into_compare(run_of, tmp_path):
    assert read_info(run_of("league")).taught_by == ()
    assert read_info(run_of("checkpoint opponent")).taught_by == ("a pretrained opponent",)
    network = load_network(run_of("records"))
    assert read_info(save_network(network, tmp_path / "same.safetensors")).taught_by == ("supervised data",)
    network.outcome.bias.data += 1
    tuned = save_network(network, tmp_path / "tuned.safetensors")
    later = train_tiny(
        tmp_path / "later", SHORT | {"iterations": 1, "selfplay.opponent": "random"}, init_from=tuned
    )
    train(run_dir=later, resume=True, overrides={"iterations": 2, "selfplay.opponent": "self"}, quiet=True)
    everything = ("a fixed opponent", "fine-tuning", "supervised data")
    assert read_info(later).taught_by == everything

    comparison = compare([run_of("league"), later])
    assert [group["taught_by"] for group in comparison.report["groups"]] == [[], list(everything)]
    assert "supervised data" in str(comparison)


def test_a_run_against_perfect_play_says_that_it_used_the_table(tmp_path, monkeypatch):
    monkeypatch.setenv("BAGHZERO_TABLE", str(small_table(OBLONG).folder))
    monkeypatch.setattr("baghzero.training.planning.load_rules", lambda _: OBLONG)
    folder = train_tiny(tmp_path, SHORT | {"iterations": 1, "selfplay.opponent": "perfect"})
    assert read_info(folder).taught_by == ("the table",)
    assert "the table" in str(compare(folder))


def test_an_opponent_that_has_changed_under_its_name_is_refused(run_of, tmp_path):
    rival = shutil.copy(RIVAL, tmp_path / "rival.safetensors")
    changes = SHORT | {"selfplay.opponent": f"{rival}:sims=0"}
    folder = train_tiny(tmp_path / "run", changes, callbacks=[stop_at(1)])
    shutil.copy(run_of("adamw") / "checkpoints" / "00000002.safetensors", rival)
    with pytest.raises(InputError, match="no longer the opponent"):
        train(run_dir=folder, resume=True, quiet=True)


def test_exported_samples_teach_a_network_and_are_kept_for_resuming(run_of, tmp_path):
    count = export_replay(run_of("adamw"), data := tmp_path / "samples.npz")
    changes = {"iterations": 12, "learner.data": str(data)}
    folder = RunFolder(train_tiny(tmp_path / "run", changes, callbacks=[stop_at(1)]))
    data.unlink()
    train(run_dir=folder.path, resume=True, overrides={"learner.buffer": 5}, quiet=True)
    rows = [row for row in folder.read_metrics() if row["iteration"]]
    assert {(row["samples"], row["learner/window"], row["simulations"]) for row in rows} == {
        (count, count, 0)
    }
    assert rows[-1]["loss/policy"] < rows[0]["loss/policy"]
    assert read_info(folder.path).taught_by == ("supervised data",)


def test_callbacks_see_every_iteration_once_and_their_memory_resumes(tmp_path):
    def count(iteration):
        iteration.memory.setdefault("seen", []).append([iteration.number, bool(iteration.checkpoint)])
        iteration.log("mine/seen", len(iteration.memory["seen"]))

    changes = SHORT | {"evaluation.checkpoints": 2}
    folder = RunFolder(train_tiny(tmp_path, changes, callbacks=[count, stop_at(1)]))
    assert read_info(tmp_path).iteration == 1
    train(run_dir=tmp_path, resume=True, quiet=True, callbacks=[count])
    assert folder.last_state().history.memory == {"seen": [[1, False], [2, True], [3, False], [4, True]]}
    assert [row["mine/seen"] for row in folder.read_metrics() if row["iteration"]] == [1, 2, 3, 4]


def test_memory_that_a_callback_assigns_is_kept(tmp_path):
    def count(iteration):
        iteration.memory = {"count": iteration.memory.get("count", 0) + 1}

    assert RunFolder(train_tiny(tmp_path, SHORT, callbacks=[count])).last_state().history.memory == {
        "count": 4
    }


def test_a_checkpoint_plays_with_the_discount_that_it_learned(tmp_path):
    assert read_info(train_tiny(tmp_path, {"iterations": 1, "search.discount": 0.9})).search.discount == 0.9


def test_a_head_s_infinite_target_is_blamed_on_the_head(tmp_path):
    register_head("endless", lambda game: np.inf)
    with pytest.raises(InputError, match="head 'endless'.*not inf"):
        train_tiny(tmp_path, {"network.heads": "endless"})


@pytest.mark.parametrize(
    ("callback", "message"),
    [
        (lambda iteration: iteration.log("loss/value", 0), "already has"),
        (lambda iteration: iteration.log("mine", np.nan), "finite"),
        (lambda iteration: iteration.memory.update(pair=(1, 2)), "would not survive"),
        ("stop", "list of functions"),
    ],
)
def test_a_callback_cannot_damage_the_run(callback, message, tmp_path):
    with pytest.raises(InputError, match=message):
        train_tiny(tmp_path, SHORT, callbacks=[callback])
    assert not any(row["iteration"] for row in RunFolder(tmp_path).read_metrics())


class Listing(torch.optim.SGD):
    def step(self):
        self.state[self.param_groups[0]["params"][0]]["past"] = []


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"learner.optimizer": "adam"}, "Did you mean 'adamw'"),
        ({"learner.optimizer": "lbfgs"}, "closure"),
        ({"learner.optimizer": "listing"}, "could not resume"),
        ({"learner.schedule": "cosin"}, "Did you mean 'cosine'"),
        ({"network.heads": ["captures", "other"]}, "'other' is not registered"),
        ({"network.heads": "value"}, "Every network has"),
        ({"selfplay.side": "tiger"}, "needs a selfplay.opponent"),
        ({"selfplay.opponent": "minimax:ms=5"}, "by the clock"),
        ({"selfplay.opponent": "ugi:engine"}, "by the clock"),
        ({"selfplay.opponent": "minimux"}, "Did you mean 'minimax'"),
        ({"selfplay.opponent": str(RIVAL), "rules": "aadu-puli"}, "other rules"),
        ({"selfplay.opponent": "league", "learner.data": "games.pgn"}, "plays no games"),
        ({"learner.data": "absent.pgn"}, "no file at absent.pgn"),
        ({"learner.schedule": "silent"}, "'silent' gives None"),
        ({"selfplay.start_positions": "absent.txt"}, "no file at absent.txt"),
    ],
)
def test_what_cannot_work_is_refused_before_a_folder_is_made(changes, message, tmp_path):
    register_optimizer("lbfgs", torch.optim.LBFGS)
    register_optimizer("listing", Listing)
    register_schedule("silent", lambda progress: None)
    with pytest.raises(InputError, match=message):
        train_tiny(tmp_path / "run", changes)
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("change", [{"learner.optimizer": "adamw"}, {"network.sides": "separate"}])
def test_a_run_of_version_1_cannot_change_what_its_state_depends_on(change, tmp_path):
    folder = shutil.copytree(DATA / "run-v1", tmp_path / "run")
    with pytest.raises(InputError, match="cannot change"):
        train(run_dir=folder, resume=True, overrides={"iterations": 3, **change})


def test_a_module_is_saved_only_if_it_would_play_and_never_over_a_file(tmp_path):
    network = load_network(RIVAL)
    path = save_network(network, tmp_path / "copy.safetensors")
    assert same_weights(path, RIVAL)
    with pytest.raises(InputError, match="exists"):
        save_network(network, path)
    network.outcome.bias.data[0] = np.nan
    with pytest.raises(InputError, match="not finite"):
        save_network(network, tmp_path / "nan.safetensors")
    network.outcome = torch.nn.Linear(2, 2)
    with pytest.raises(InputError, match="do not fit"):
        save_network(network, tmp_path / "other.safetensors")
    with pytest.raises(InputError, match="no network"):
        load_network("minimax")
