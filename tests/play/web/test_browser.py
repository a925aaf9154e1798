"""The page in headless Chromium. BAGHZERO_CHROMIUM names the browser if it is not on PATH."""

import json
import os
import shutil

import pytest
from local_site import FIVE_CAPTURES, running_site, save_untrained

from baghzero.agents.minimax.agent import MinimaxAgent
from baghzero.arena.records import read_games
from baghzero.env import Game

playwright = pytest.importorskip("playwright.sync_api", reason="needs playwright, from the extra `dev`")
expect = playwright.expect
expect.set_options(timeout=90_000)  # an agent's first move may have to compile it

NAMES = (os.environ.get("BAGHZERO_CHROMIUM", ""), "chromium", "chromium-browser", "google-chrome")
CHROMIUM = next(filter(None, map(shutil.which, NAMES)), None)
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="no Chromium on PATH or in BAGHZERO_CHROMIUM")
QUIET = ["gpu", "quic", "background-networking", "component-update", "sync"]
MARKUP = "<b id=bold>é</b> & <img src=x>"


@pytest.fixture(scope="module")
def browser():
    with playwright.sync_playwright() as driver:
        flags = ["--no-first-run", *(f"--disable-{feature}" for feature in QUIET)]
        browser = driver.chromium.launch(executable_path=CHROMIUM, args=flags)
        yield browser
        browser.close()


@pytest.fixture
def site(tmp_path, monkeypatch):
    with running_site(tmp_path, monkeypatch) as site:
        yield site


@pytest.fixture
def page(browser, site):
    """At phone width, which is also the cheapest to paint. No script may fail or ask another host."""
    page = browser.new_page(viewport={"width": 360, "height": 740}, reduced_motion="reduce", has_touch=True)
    page.set_default_timeout(90_000)
    errors, requested = [], []
    page.on("pageerror", lambda error: errors.append(error))
    page.on("console", lambda line: "Content Security Policy" in line.text and errors.append(line.text))
    page.on("request", lambda request: requested.append(request.url))
    page.on("dialog", lambda dialog: dialog.accept())
    yield page
    overflow = page.evaluate("document.documentElement.scrollWidth - innerWidth")
    page.context.close()
    assert (errors, overflow) == ([], 0)
    assert [url for url in requested if not url.removeprefix("blob:").startswith(f"{site.url}/")] == []


def point(page, name, view="play"):
    return page.locator(f"#{view} [data-point={name}]")


def centre(page, name):
    box = point(page, name).bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def pieces(page, view="play"):
    """The board's rows in OBX, from what the page tells a screen reader."""
    labels = page.locator(f"#{view} .point").evaluate_all("points => points.map(point => point.ariaLabel)")
    return "".join({"tiger": "T", "goat": "G", "empty": "X"}[label.split(", ")[1]] for label in labels)


def settle(page, ply, view="play"):
    """Wait until `ply` moves or more are on the board, and it is a person's turn or the end."""
    earlier = "".join(f":not([data-ply='{number}'])" for number in range(ply))
    page.locator(f"#{view}[data-state]:not([data-state=waiting]){earlier}").wait_for()


def new_game(page, opponent, side="", rules="standard"):
    settle(page, 0)
    page.click("#play [name=new]")
    page.select_option("#play [name=rules]", rules)
    page.select_option("#play .picker select", opponent)
    page.select_option("#play [name=side]", side)
    with page.expect_response("**/api/games"):
        page.click("#play dialog .primary")
    expect(page.locator("#play .players")).to_contain_text(opponent.title() or "Second player")


def play_to_the_end(page, side):
    """Click minimax's moves, and follow the opponent's in the list of moves."""
    game, adviser = Game(), MinimaxAgent(depth=4)
    places = {name: centre(page, name) for name in game.rules.board.point_names}
    settle(page, int(side == "tiger"))
    while True:
        for text in page.locator("#play .move").all_text_contents()[game.ply :]:
            game.play(text.replace("×", ""))
        if game.outcome:
            assert pieces(page) == str(game).split()[0].replace("/", "")
            return game
        assert str(game.turn) == side
        move = game.play(adviser.choose(game).move)
        for start in range(0, len(move.name), 2):
            page.mouse.click(*places[move.name[start : start + 2]])
        settle(page, game.ply)


def test_a_whole_game_from_each_side_changes_the_profile(page, site):
    page.goto(f"{site.url}/#profile")
    page.fill("#profile [name=name]", MARKUP)
    page.check("[value=slate-goat]")
    page.click("text=Create a profile")
    expect(page.locator(".hero h1")).to_have_text(MARKUP)
    expect(page.locator(".hero .rank")).to_have_text("Unranked")
    page.click("text=Challenge")
    expect(page.locator("#play .badge")).to_have_text("Rated")

    sides = []
    for _ in range(2):
        expect(page.locator("#play .detail")).to_contain_text("Sides swap" if sides else "Coin flip")
        sides.append("goat" if MARKUP in page.text_content("#play .player.goat") else "tiger")
        game = play_to_the_end(page, sides[-1])
        assert str(game.outcome.winner) == sides[-1]
        expect(page.locator("#play .status")).to_have_text(f"{sides[-1].title()}s win")
        expect(page.locator("#play .detail")).to_contain_text("Rating")
        page.click("text=Play again")
    assert sorted(sides) == ["goat", "tiger"]

    page.click("nav >> text=Profile")
    expect(page.locator("[data-figure=Games]")).to_have_text("2")
    expect(page.locator("[data-figure=Rating]")).to_have_text("1002")
    expect(page.locator(".hero .rank")).to_have_text("Pātho, the kid goat")
    expect(page.locator("#bold")).to_have_count(0)
    with page.expect_download() as download:
        page.click(".hero >> text=Export")
    assert [game["side"] for game in json.loads(download.value.path().read_bytes())["games"]] == sides
    page.click(".hero >> text=Delete")
    expect(page.locator(".people h1")).to_have_text("Who is playing?")
    assert not list(site.store.folder.glob("*.json"))


def test_touch_drag_keyboard_designs_and_a_reload_in_mid_game(page, site):
    page.goto(site.url)
    new_game(page, "")
    detail = page.locator("#play .detail")
    expect(page.locator("#play .mark.legal")).to_have_count(21)
    point(page, "A1").tap()
    expect(detail).to_have_text("A1 is illegal: A1 is occupied.")
    point(page, "B1").tap()
    settle(page, 1)
    point(page, "A1").drag_to(point(page, "A3"))
    expect(detail).to_contain_text("there is no goat on A2 to jump over")
    point(page, "A1").drag_to(point(page, "C1"))
    settle(page, 2)
    expect(page.locator("#play .player.tiger")).to_contain_text("1 of 5 captured")
    expect(page.locator("#play .player.goat")).to_contain_text("19 in hand")
    expect(page.locator("#play .mark.taken")).to_have_count(1)
    point(page, "A1").focus()
    for key in ("ArrowDown", "ArrowDown", "ArrowRight", "Enter"):
        page.keyboard.press(key)
    settle(page, 3)
    page.fill("#play [name=move]", "e5-e4")
    page.keyboard.press("Enter")
    settle(page, 4)

    looks = set()
    for design in ("brass", "wood", "slate"):
        page.click(f"#designs [name={design}]")
        expect(page.locator(f"#play .pieces [href^='/art/{design}/']")).to_have_count(5)
        page.locator(f"#play .frame > [src^='/art/{design}/']").evaluate("image => image.decode()")
        looks.add(page.locator("#play .frame").screenshot())
    assert len(looks) == 3

    page.reload()
    settle(page, 4)
    assert pieces(page) == "XXTXT/XXXXX/XGXXX/XXXXT/TXXXX".replace("/", "")
    expect(page.locator("#designs [aria-pressed=true]")).to_have_text("Slate")
    page.click("#play [name=undo]")
    expect(page.locator("#play .move")).to_have_text(["B1", "A1×C1", "B3"])
    page.click("#play [name=hint]")
    expect(page.locator("#play .mark.advice")).to_have_count(1)
    page.click("#play [name=resign]")
    expect(detail).to_have_text("The tigers resigned.")

    new_game(page, "random", "goat", "aadu-puli")
    point(page, "A5").tap()
    settle(page, 2)
    assert sorted(pieces(page)) == sorted("TTTG" + "X" * 19)


def test_a_game_is_imported_analysed_and_exported(page, site):
    save_untrained(site.runs / "run/checkpoints/1.safetensors")
    page.goto(f"{site.url}/#analyse")
    settle(page, 0, "analyse")
    page.select_option("#analyse .picker select", label="run 1")
    page.click("#analyse [name=import]")
    page.fill(".import textarea", "1. B1 A1A3")
    page.click("text=Load")
    expect(page.locator(".import .problem")).to_contain_text("A1A3")
    text = f'[Goat "{MARKUP}"]\r\n\r\n' + " ".join(FIVE_CAPTURES)
    page.set_input_files(
        ".import [type=file]", {"name": "a.pgn", "mimeType": "text/plain", "buffer": text.encode("utf-16")}
    )
    expect(page.locator(".import textarea")).to_have_value(text.replace("\r", ""))
    page.click("text=Load")
    expect(page.locator("#analyse .move")).to_have_count(10)
    settle(page, 0, "analyse")
    expect(page.locator("#analyse .player.goat b")).to_have_text(MARKUP)
    assert sum(map(int, page.locator(".candidates td:nth-child(2)").all_text_contents())) == 400
    expect(page.locator("#analyse .tag").first).to_be_visible()
    assert page.get_attribute("#analyse .curve", "d").count("L") == 10
    page.click("#analyse [aria-label='Last position']")
    expect(page.locator("#analyse .status")).to_have_text("Tigers win")

    page.locator("#analyse .move").nth(1).click()
    point(page, "C3", "analyse").click()
    expect(page.locator("#analyse .move")).to_have_text(["B1", "A1×C1", "C3"])
    page.click("text=Back to the game")
    page.click("#analyse [name=export]")
    with page.expect_download() as download:
        page.click(".export [name=download]")
    (record,) = read_games(download.value.path())
    assert ([move.name for move in record.game.moves], record.headers["Goat"]) == (FIVE_CAPTURES, MARKUP)

    page.click(".export [name=cancel]")
    page.click("#analyse [name=import]")
    page.fill(".import textarea", "TGXXT/XXXXX/XXXXX/XXXXX/TXXXT t @15 c4")
    page.click("text=Load")
    expect(page.locator("#analyse .line")).to_have_text("Best line: A1C1")


def test_checkpoints_are_watched_and_records_stepped_through(page, site):
    for seed in (1, 2):
        save_untrained(site.runs / f"run/checkpoints/{seed}.safetensors", seed=seed)
    (site.runs / "run/games.pgn").write_text("C3 A1B1 *\n\n" + " ".join(FIVE_CAPTURES))
    page.goto(f"{site.url}/#watch")
    page.select_option("#watch [data-side=goat] select", label="run 1")
    page.select_option("#watch [data-side=tiger] select", label="run 2")
    page.uncheck("#watch [name=opening]")
    page.click("text=Start the game")
    expect(page.locator("#watch .player b")).to_have_text(["run 1, 400 sims", "run 2, 400 sims"])
    page.locator("#watch .move").nth(1).wait_for()
    page.click("text=Pause")

    page.click("summary >> text=A recorded game")
    page.select_option("#watch [name=record]", label="run/games.pgn")
    page.select_option("#watch [name=game]", index=1)
    expect(page.locator("#watch .move")).to_have_count(10)
    page.click("#watch [aria-label='Next move']")
    assert pieces(page, "watch").startswith("TGXXT")
    page.keyboard.press("ArrowRight")
    assert pieces(page, "watch").startswith("XXTXT")
