import json
import os
import shutil
import uuid

import pytest
from local_site import FIVE_CAPTURES, save_untrained
from places import DATA

from baghzero.play import saved_games

SAVED = json.loads((DATA / "saved-game-v1.json").read_bytes())


def put(site, text):
    """The path of a game that has this file."""
    key = uuid.uuid4().hex
    (site.store.folder / "games").mkdir(exist_ok=True)
    (site.store.folder / f"games/{key}.json").write_text(text)
    return f"games/{key}"


def test_a_game_of_format_1_goes_on_and_reaches_its_profile(site):
    shutil.copy(DATA / "profile-v1.json", site.store.folder / f"{SAVED['profile']}.json")
    game = put(site, (DATA / "saved-game-v1.json").read_text())
    state = site.post(f"{game}/reply")
    assert (state["source"]["moves"][:3], len(state["frames"])) == (["B3", "D2D3", "F4"], 5)
    assert state["rules"]["captures_to_win"] == 6
    assert site.post("games", **state["setup"])["rules"] == state["rules"]
    site.post(f"{game}/resign")
    assert site.get(f"profiles/{SAVED['profile']}")["played"] == 2


def test_games_are_the_same_after_a_restart(site):
    key = site.post("profiles", name="a")["id"]
    helped, resigned = (site.new_game(opponent={"id": "random"}, side="goat", profile=key) for _ in range(2))
    site.post(f"{helped}/hint")
    site.post(f"{resigned}/resign")
    board = {"text": (DATA / "records-v1.pgn").read_text(), "rules": "standard"}
    games = [helped, resigned]
    games += [site.new_game(rules=each["source"]["rules"]) for each in site.post("import", **board)]
    games += ["records/" + site.post("records", **board)["id"]]
    before = [site.get(game) for game in games]
    site.restart()
    assert [site.get(game) for game in games] == before
    assert site.get(f"profiles/{key}")["played"] == 1


def test_a_game_whose_checkpoint_is_gone_still_opens(site):
    save_untrained(site.runs / "1.safetensors")
    game = site.new_game(opponent={"id": site.get("catalog")["agents"][-1]["id"]}, side="goat")
    site.post(f"{game}/move", move="C3")
    (site.runs / "1.safetensors").unlink()
    site.restart()
    assert "1.safetensors" in site.refusal(f"{game}/reply")
    assert site.get(game)["source"]["moves"] == ["C3"]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (json.dumps(SAVED | {"version": 2}), "version 2"),
        (json.dumps(SAVED)[:100], "damaged"),
        (json.dumps(SAVED | {"record": "A1"}), "damaged"),
        (json.dumps(SAVED | {"tiger": {"name": "a", "spec": "python:json:loads"}}), "damaged"),
        (json.dumps(SAVED | {"tiger": {"name": "a", "spec": "ugi:true"}}), "damaged"),
    ],
    ids=["newer", "cut", "illegal", "python", "engine"],
)
def test_a_file_that_cannot_be_used_is_named_and_left_alone(site, text, words):
    game = put(site, text)
    assert words in site.refusal(f"{game}/reply")
    assert (site.store.folder / f"{game}.json").read_text() == text


def test_old_games_make_room_unless_they_are_under_way(site, monkeypatch):
    monkeypatch.setattr(saved_games, "MOST_GAMES", 2)
    site.restart()
    under_way, finished = site.new_game(), site.new_game()
    site.post(f"{under_way}/move", move="C3")
    for move in FIVE_CAPTURES:
        site.post(f"{finished}/move", move=move)
    for game in (under_way, finished):
        os.utime(site.store.folder / f"{game}.json", (0, 0))
    for _ in range(2):
        site.new_game()
    assert site.get(under_way)["source"]["moves"] == ["C3"]
    assert "no longer" in site.refusal(f"{finished}/undo")
    monkeypatch.undo()
    site.restart()


def test_a_game_that_cannot_be_saved_goes_on_and_says_so(site):
    for name in ("games", "imports"):
        (site.store.folder / name).write_text("a file in the folder's place")
    game = site.new_game()
    assert site.post(f"{game}/move", move="C3")["unsaved"]
    assert site.get("records/" + site.post("records", text="C3", rules="standard")["id"])
    (site.store.folder / "games").unlink()
    assert not site.post(f"{game}/move", move="A1B1")["unsaved"]
