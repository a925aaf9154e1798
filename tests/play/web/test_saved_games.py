import json
import os
import shutil
import uuid

import pytest
from local_site import FIVE_CAPTURES, running_site, save_untrained
from places import DATA

from baghzero.play.profiles import ProfileStore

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
    games += [site.new_game(rules=each["source"]["rules"]) for each in site.imported(board["text"])]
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
        (json.dumps(SAVED | {"tiger": {"name": "a", "spec": " UGI:true"}}), "damaged"),
    ],
    ids=["newer", "cut", "illegal", "python", "engine", "respelled"],
)
def test_a_file_that_cannot_be_used_is_named_and_left_alone(site, text, words):
    game = put(site, text)
    assert words in site.refusal(f"{game}/reply")
    assert (site.store.folder / f"{game}.json").read_text() == text


def test_nothing_is_pruned(site):
    finished = site.new_game()
    for move in FIVE_CAPTURES:
        site.post(f"{finished}/move", move=move)
    first = site.post("records", text="C3", rules="standard")["id"]
    (own := site.store.folder / "imports/mine.pgn").write_text("C3")
    for number in range(260):
        site.new_game()
        site.post("records", text=f'[Round "{number}"] C3', rules="standard")
    assert site.get(finished)["source"]["moves"] == FIVE_CAPTURES
    assert site.get(f"records/{first}") and own.exists()


def files_with(site, word):
    return [path for path in site.store.folder.rglob("*") if path.is_file() and word in path.read_text()]


def test_deleting_a_profile_leaves_its_name_in_no_file(site):
    asha, bir = (site.post("profiles", name=name)["id"] for name in ("Asha", "Bir"))
    finished, left, other = (site.new_game(profile=key) for key in (asha, asha, bir))
    source = site.post(f"{finished}/resign")["source"]
    site.imported(site.post("export", source=source, format="pgn")["text"])  # as Analyse does
    site.restart()
    site.post(f"{left}/move", move="C3")
    assert len(files_with(site, "Asha")) == 4
    site.client.request("DELETE", f"/api/profiles/{asha}", json={}).raise_for_status()
    assert "no longer" in site.refusal(f"{left}/move", move="A1B1")
    assert not files_with(site, "Asha")
    assert site.get(other)["profile"] == bir


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX permissions")
def test_only_their_owner_can_read_the_files(tmp_path, monkeypatch):
    with running_site(tmp_path, monkeypatch) as site:
        site.new_game(profile=site.post("profiles", name="a")["id"])
        site.imported("C3")
    folder = site.store.folder
    stored = [*folder.rglob("*.json"), *folder.rglob("*.pgn")]
    for path in (folder, folder / "games", folder / "cookie-secret", *stored):
        assert path.stat().st_mode & 0o077 == 0
    for path in stored:
        path.chmod(0o644)
    ProfileStore(folder)
    assert [path.stat().st_mode & 0o777 for path in stored] == [0o600] * 3


def test_a_game_that_cannot_be_saved_goes_on_and_says_so(site):
    for name in ("games", "imports"):
        (site.store.folder / name).write_text("a file in the folder's place")
    game = site.new_game()
    assert site.post(f"{game}/move", move="C3")["unsaved"]
    imported = site.post("records", text="C3", rules="standard")
    assert site.get(f"records/{imported['id']}") and "lose this game" in imported["notes"][0]
    (site.store.folder / "games").unlink()
    assert not site.post(f"{game}/move", move="A1B1")["unsaved"]
