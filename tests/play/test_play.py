import io
import re

import pytest
from local_site import FIVE_CAPTURES

from baghzero.arena.records import read_games
from baghzero.play.profiles import ProfileStore


@pytest.fixture
def play(cli, monkeypatch, tmp_path):
    monkeypatch.setenv("BAGHZERO_TABLE", str(tmp_path / "no table"))

    def run(lines, *arguments):
        monkeypatch.setattr("sys.stdin", io.StringIO("".join(f"{line}\n" for line in lines)))
        return cli("play", *arguments, "--profiles", tmp_path / "profiles")

    return run


def test_two_people_play_a_whole_game_and_record_it(play, tmp_path):
    record = tmp_path / "our games: é.pgn"
    result = play(["A1", "what", "C3", "undo", *FIVE_CAPTURES, "y", "c3"], "human", "--record", record)
    assert result.status == 0
    assert "A1 is occupied" in result.out
    assert "'what' is not a move" in result.out
    assert "Tigers win" in result.out and "5 goats" in result.out
    first, second = read_games(record)
    assert ([move.name for move in first.game.moves], first.result) == (FIVE_CAPTURES, "tiger")
    assert (second.game.ply, second.result) == (1, "*")
    assert second.headers["Goat"] == first.headers["Tiger"] != first.headers["Goat"]


def test_the_record_is_up_to_date_at_every_prompt(play, tmp_path, monkeypatch):
    """So it does not matter how the terminal is closed."""
    record = tmp_path / "games.pgn"
    play(["C2"], "human", "--record", record)
    lines, seen = ["C3", "A1B1", "undo", "another program appends", "A1A2", "quit"], []

    def answer(_prompt):
        seen.append([" ".join(map(str, each.game.moves)) for each in read_games(record)])
        if lines[0] == "another program appends":
            with record.open("a") as file:
                file.write("1. B2 *\n")
        return lines.pop(0)

    monkeypatch.setattr("builtins.input", answer)
    play([], "human", "--record", record)
    assert seen[:4] == [["C2"], ["C2", "C3"], ["C2", "C3 A1B1"], ["C2", "C3"]]
    assert seen[-1] == ["C2", "C3", "B2", "C3 A1A2"]


def test_games_against_an_agent_reach_the_profile(play, tmp_path):
    lines = ["moves", "C3", "resign", "y", "hint", "resign"]
    result = play(lines, "MINIMAX:depth=1", "--side", "goat", "--profile", "tëst")
    assert "Minimax, depth 1 plays " in result.out
    assert "Try " in result.out
    (profile,) = ProfileStore(tmp_path / "profiles").everyone()[0].values()
    assert [(game.result, game.rated_against) for game in profile.games] == [
        ("loss", "minimax:depth=1"),
        ("loss", None),
    ]


def test_a_result_that_could_not_be_saved_is_offered_again(play, tmp_path, monkeypatch):
    store, lines, whole = ProfileStore(tmp_path / "profiles"), ["resign", "y", "n"], []

    def answer(_prompt):
        (file,) = store.folder.glob("*.json")
        whole.append(file.read_text())
        if lines[0] != "n":
            file.write_text("damaged" if lines[0] == "resign" else whole[0])
        return lines.pop(0)

    monkeypatch.setattr("builtins.input", answer)
    assert "not saved" in play([], "random", "--side", "goat", "--profile", "a").out
    assert [len(profile.games) for profile in store.everyone()[0].values()] == [1]


def test_a_seed_repeats_the_coin_and_the_agent(play):
    outputs = [
        play(["resign", "y"], "random", "--rules", "aadu-puli", "--seed", seed).out
        for seed in (1, 1, 2, 5, 7)
    ]
    assert outputs[0] == outputs[1]
    assert len(set(outputs)) > 1


def test_sides_swap_only_after_a_game_in_which_the_person_moved(play):
    lines = ["C3", "resign", "y", "resign", "y", "resign"]
    sides = re.findall(r"^(.*)\. Goats: (\w+)", play(lines, "random", "--seed", 1).out, re.MULTILINE)
    assert sides == [("Coin flip", "You"), ("Sides swap", "Random"), ("Sides swap", "Random")]


@pytest.mark.parametrize(
    "arguments",
    [["minmax"], ["perfect"], ["random", "--profile", " "], ["random", "--record", "no/such/place"]],
)
def test_bad_input_is_refused_before_the_game(play, arguments):
    result = play([], *arguments)
    assert (result.status, result.out) == (2, "")
    assert len(result.err.splitlines()) <= 2
