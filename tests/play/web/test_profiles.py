import json
import shutil

import pytest
from local_site import FIVE_CAPTURES
from places import DATA

from baghzero.play.ladder import LADDER

RANDOM = {"id": "random"}
RELEASED = json.loads((DATA / "profile-b85f11c.json").read_bytes())


def upgraded(profile):
    return profile | {"version": 2, "games": [game | {"judged": None} for game in profile["games"]]}


@pytest.mark.parametrize(
    ("setup", "help_", "rating"),
    [
        ({}, None, 1000 - 40 / (1 + 10 ** ((400 - 1000) / 400))),
        ({}, "hint", 1000),
        ({}, "undo", 1000),
        ({"rules": "no-repeat"}, None, 1000),
        ({"opponent": {"id": "minimax", "budget": 3}}, None, 1000),
        ({"opponent": None}, None, 1000),
    ],
)
def test_only_unaided_games_on_the_ladder_are_rated(site, setup, help_, rating):
    key = site.post("profiles", name="a")["id"]
    game = site.new_game(**{"opponent": RANDOM, "side": "goat", "profile": key, **setup})
    if help_ == "undo":
        site.post(f"{game}/move", move="C3")
    if help_:
        site.post(f"{game}/{help_}")
    assert (site.post(f"{game}/resign")["standing"] == "Rated") == (rating != 1000)
    profile = site.get(f"profiles/{key}")
    assert profile["rating"] == pytest.approx(rating)
    assert profile["by_side"]["goat"] == {"win": 0, "draw": 0, "loss": 1}


def test_a_stored_profile_is_read_exported_renamed_and_deleted(site):
    shutil.copy(DATA / "profile-v1.json", site.store.folder / "copy #1.json")
    (listed,) = site.get("profiles")["profiles"]
    path = f"profiles/{listed['id']}"
    assert (site.get(path)["rank"], site.get(path)["accuracy"]) == ("Pātho, the kid goat", 0.8)
    assert site.imported(site.get(path)["recent"][0]["record"])[0]["source"]["moves"] == FIVE_CAPTURES
    assert site.get(f"{path}/export") == upgraded(json.loads((DATA / "profile-v1.json").read_bytes()))
    assert "already a profile" in site.refusal("profiles", name=" tËst ")
    assert "1 to 40 characters" in site.refusal(path, name=" \n")
    assert site.post(path, name="b")["played"] == 1
    site.client.request("DELETE", f"/api/{path}", json={}).raise_for_status()
    assert not list(site.store.folder.glob("*.json"))


def test_a_game_says_if_its_profile_has_vanished(site):
    key = site.post("profiles", name="a")["id"]
    game = site.new_game(profile=key)
    site.store.delete(key)
    assert "not saved" in site.post(f"{game}/resign")["reward"]


def test_a_result_that_could_not_be_saved_is_entered_once_when_tried_again(site):
    key = site.post("profiles", name="a")["id"]
    game = site.new_game(opponent=RANDOM, side="goat", profile=key)
    file = site.store.folder / f"{key}.json"
    whole = file.read_text()
    file.write_text(whole[:20])
    assert "not saved" in site.post(f"{game}/resign")["reward"]
    assert site.post(f"{game}/save")["result_unsaved"]
    file.write_text(whole)
    site.restart()
    for _ in range(2):
        assert site.post(f"{game}/save")["reward"] == "Rating 1000 to 961."
    assert site.get(f"profiles/{key}")["played"] == 1


def test_accuracy_says_how_many_moves_were_judged(site):
    key = site.post("profiles", name="a")["id"]
    game = site.new_game(side="tiger", profile=key)
    for move in FIVE_CAPTURES[:2]:
        site.post(f"{game}/move", move=move)
    assert site.post(f"{game}/resign")["reward"] == "Accuracy 100% (1 of 1 judged)."
    assert site.get(f"profiles/{key}")["judged"] == [1]


def test_a_profile_of_format_2_opens_whole(site):
    shutil.copy(DATA / "profile-v2.json", site.store.folder / "a.json")
    assert site.get("profiles/a/export") == json.loads((DATA / "profile-v2.json").read_bytes())


def test_ranks_are_climbed_in_order(site):
    stored = json.loads((DATA / "profile-v1.json").read_bytes())
    (win,) = stored["games"]
    for beaten, climbed in (([1, 2], 0), ([0, 2], 1), ([2, 0, 1], 3), ([0, 1, 2, 4, 6, 8], 6)):
        games = [win | {"rated_against": f"minimax:depth={depth}" if depth else "random"} for depth in beaten]
        (site.store.folder / "a.json").write_text(json.dumps(stored | {"games": games}))
        assert site.get("profiles/a")["climbed"] == climbed


def test_newer_and_damaged_profiles_are_named_and_left_alone(site):
    for name, text in (("new", '{"version": 3}'), ("cut", '{"version": 1, "na'), ("list", "[]")):
        (site.store.folder / f"{name}.json").write_text(text)
    site.post("profiles", name="a")
    listing = site.get("profiles")
    assert (len(listing["profiles"]), len(listing["problems"])) == (1, 3)
    assert "version 3" in site.refusal("profiles/new", name="b")
    assert (site.store.folder / "new.json").read_text() == '{"version": 3}'


def test_a_profile_of_the_first_release_has_the_figures_that_it_had_there(site):
    shutil.copy(DATA / "profile-b85f11c.json", site.store.folder / "a.json")
    profile = site.get("profiles/a")
    assert profile["ratings"] == pytest.approx([1000, 1001.2261372, 1009.5856021, 1008.5513022])
    assert (profile["rank"], profile["played"]) == ("Gothālo, the herder", 5)
    assert site.imported(profile["recent"][0]["record"])[0]["source"]["rules"] == "aadu-puli"
    assert site.get("profiles/a/export") == upgraded(RELEASED)


def test_the_top_ranks_take_a_draw_and_an_earlier_network_keeps_its_rating(site):
    win = RELEASED["games"][0]
    games = [win | {"rated_against": rung.stored} for rung in LADDER[:6]]
    for opponent, result, climbed in (
        ("pretrained:sims=400@3000", "loss", 6),
        ("pretrained:sims=400@1234", "draw", 7),
        ("hunter", "draw", 8),
    ):
        games.append(win | {"rated_against": opponent, "result": result})
        (site.store.folder / "a.json").write_text(json.dumps(RELEASED | {"games": games}))
        assert site.get("profiles/a")["climbed"] == climbed
    before, after = site.get("profiles/a")["ratings"][7:9]
    assert after == pytest.approx(before + 40 * (0.5 - 1 / (1 + 10 ** ((1234 - before) / 400))))


def test_the_ladder_goes_on_to_pretrained_and_without_the_table_no_further(site):
    top = site.get("catalog")["ladder"][-1]
    assert top["opponent"] == {"id": "pretrained", "budget": 400}
    key = site.post("profiles", name="a")["id"]
    site.post(site.new_game(opponent=top["opponent"], side="goat", profile=key) + "/resign")
    expected = 1000 - 40 / (1 + 10 ** ((LADDER[6].rating - 1000) / 400))
    assert site.get(f"profiles/{key}")["rating"] == pytest.approx(expected)


def test_a_game_begun_under_another_profile_is_entered_unrated(site):
    first, second = (site.post("profiles", name=name)["id"] for name in "ab")
    game = site.new_game(opponent=RANDOM, side="goat", profile=first)
    site.post(f"{game}/move", move="C3")
    site.post(f"{game}/profile", profile=second)
    site.post(f"{game}/resign")
    assert site.get(f"profiles/{first}")["played"] == 0
    assert [each["rated_against"] for each in site.get(f"profiles/{second}")["recent"]] == [None]


def test_restoring_adds_only_the_games_that_are_new(site):
    def restore(games, name=RELEASED["name"]):
        return site.post("restore", text=json.dumps(RELEASED | {"name": name, "games": games}))

    games = RELEASED["games"]
    key = restore(games[:2])["id"]
    site.post(f"profiles/{key}", name="renamed")
    assert [restore(part)["added"] for part in (games[:1], games[1:4], games[:4])] == [0, 2, 0]
    assert site.get(f"profiles/{key}/export")["games"] == upgraded(RELEASED)["games"][:4]
    stranger = json.dumps(RELEASED | {"name": "Renamed", "games": games[4:]})
    assert "Another profile" in site.refusal("restore", text=stranger)
    for text in ("", "[]", '{"version": 1}', '{"version": 1, "name": " "}'):
        assert "not a profile" in site.refusal("restore", text=text)
    assert [each["name"] for each in site.get("profiles")["profiles"]] == ["renamed"]
    assert restore(games * 300)["played"] == 1500  # more than an import may hold


def test_an_export_copied_into_the_folder_is_listed_once(site):
    key = site.post("restore", text="\ufeff" + json.dumps(RELEASED))["id"]
    shutil.copy(DATA / "profile-b85f11c.json", site.store.folder / "profile.json")
    listing = site.get("profiles")
    assert [each["id"] for each in listing["profiles"]] == [key]
    assert "profile.json" in listing["problems"][0]
