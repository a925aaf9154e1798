"""The page's main jobs, from start to end."""

import json
import math

from board_page import (
    click_points,
    downloaded,
    expect,
    expect_moves,
    go,
    in_dialog,
    new_game,
    pieces,
    point,
    settle,
    submit_dialog,
    tap,
    type_move,
    type_number,
)
from local_site import FIVE_CAPTURES, save_run, save_untrained
from pytest import approx

from baghzero.agents import load_agent
from baghzero.agents.minimax.agent import MinimaxAgent
from baghzero.arena.records import parse_games
from baghzero.env import Game

MARKUP = "<b id=bold>é</b> & <img src=x>"


def play_to_the_end(page, side):
    """Click minimax's moves, and follow the opponent's in the list of moves."""
    game, adviser = Game(), MinimaxAgent(depth=4)
    settle(page, int(side == "tiger"))
    while True:
        for text in page.locator("#play .move").all_text_contents()[game.ply :]:
            game.play(text.replace("×", ""))
        if game.outcome:
            assert pieces(page) == str(game).split()[0].replace("/", "")
            return game
        assert str(game.turn) == side
        move = game.play(adviser.choose(game).move)
        click_points(page, f"{move.name[:2]} {move.name[2:]}")
        settle(page, game.ply)


def test_a_whole_game_from_each_side_changes_the_profile(page, site):
    page.goto(f"{site.url}/#profile")
    page.click("text=New profile")
    in_dialog(page, "[name=name]").fill(MARKUP)
    page.check("[value=slate-goat]")
    submit_dialog(page)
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

    go(page, "profile")
    expect(page.locator("[data-figure=Games]")).to_have_text("2")
    expect(page.locator("[data-figure=Rating]")).to_have_text("1002")
    expect(page.locator(".hero .rank")).to_have_text("Pātho, the kid goat")
    expect(page.locator("#bold")).to_have_count(0)
    _, text = downloaded(page, page.locator(".hero >> text=Export"))
    assert [game["side"] for game in json.loads(text)["games"]] == sides
    page.click(".hero >> text=Delete")
    submit_dialog(page)
    expect(page.locator(".hero")).to_have_count(0)
    assert not list(site.store.folder.glob("*.json"))


def test_touch_drag_keyboard_designs_and_a_reload_in_mid_game(page, site):
    page.goto(site.url)
    new_game(page)
    detail = page.locator("#play .detail")
    expect(page.locator("#play .mark.legal")).to_have_count(21)
    tap(point(page, "A1"))
    expect(detail).to_have_text("A1 is illegal: A1 is occupied.")
    tap(point(page, "B1"))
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
    type_move(page, "e5-e4")
    settle(page, 4)

    looks = set()
    site.network.real_pictures = True
    for design in ("brass", "wood", "slate"):
        page.click(f"#designs [name={design}]")
        expect(page.locator(f"#play .pieces [href^='/art/{design}/']")).to_have_count(5)
        surface = page.locator(f"#play .frame > [src^='/art/{design}/']")
        surface.evaluate("image => image.decode()")
        looks.add(site.client.get(surface.get_attribute("src")).text)
    assert len(looks) == 3
    site.network.real_pictures = False

    page.reload()
    settle(page, 4)
    assert pieces(page) == "XXTXT/XXXXX/XGXXX/XXXXT/TXXXX".replace("/", "")
    expect(page.locator("#designs [aria-pressed=true]")).to_have_text("Slate")
    page.click("#play [name=undo]")
    expect_moves(page, "B1 A1×C1 B3")
    page.click("#play [name=hint]")
    expect(page.locator("#play .mark.advice")).to_have_count(1)
    page.click("#play [name=resign]")
    expect(in_dialog(page, "h1")).to_contain_text("tigers")
    submit_dialog(page)
    expect(detail).to_have_text("The tigers resigned.")

    new_game(page, "Random", "goat", "aadu-puli")
    tap(point(page, "A5"))
    settle(page, 2)
    assert sorted(pieces(page)) == sorted("TTTG" + "X" * 19)


def test_a_game_is_imported_analysed_and_exported(page, site):
    save_untrained(site.runs / "run/checkpoints/1.safetensors")
    page.goto(f"{site.url}/#analyse")
    settle(page, 0, "analyse")
    page.select_option("#analyse .picker select", label="#1 · run")
    page.click("#analyse [name=import]")
    page.fill("#import textarea", "1. B1 A1A3")
    page.click("#import .primary")
    expect(page.locator("#import .problem")).to_contain_text("A1A3")
    text = f'[Goat "{MARKUP}"]\r\n\r\n' + " ".join(FIVE_CAPTURES)
    page.set_input_files(
        "#import [type=file]", {"name": "a.pgn", "mimeType": "text/plain", "buffer": text.encode("utf-16")}
    )
    expect(page.locator("#import textarea")).to_have_value(text.replace("\r", ""))
    submit_dialog(page)
    expect(page.locator("#analyse .move")).to_have_count(10)
    settle(page, 0, "analyse")
    expect(page.locator("#analyse .player.goat b")).to_have_text(MARKUP)
    visits = sum(map(int, page.locator(".candidates td:nth-child(2)").all_text_contents()))
    assert visits == 400 - 1  # a best-first search's first simulation expands the root
    expect(page.locator("#analyse .tag").first).to_be_visible()
    checkpoint = f"{site.runs}/run/checkpoints/1.safetensors:sims=400"
    (decision,) = load_agent(checkpoint).decide([Game()])
    rows = page.locator(".candidates tbody tr").all_inner_texts()
    shown = {name: value for name, _, _, value in map(str.split, rows) if value != "–"}
    values = {move.name: decision.move_values[move.action] for move in Game().legal_moves()}
    expected = {name: value for name, value in values.items() if not math.isnan(value)}
    assert {name: float(value.replace("−", "-")) for name, value in shown.items()} == approx(
        expected, abs=0.006
    )
    page.click("#analyse .layers [name=value]")
    expect(page.locator("#analyse .tag").last).to_have_text(
        shown[max(expected, key=expected.get)].replace("0.", ".")
    )
    assert page.get_attribute("#analyse .curve", "d").count("L") == 10
    page.click("#analyse [aria-label='Last position']")
    expect(page.locator("#analyse .status")).to_have_text("Tigers win")

    page.locator("#analyse .move").nth(1).click()
    point(page, "C3", "analyse").click()
    expect(page.locator("#analyse .move")).to_have_text(["B1", "A1×C1", "C3"])
    page.click("text=Back to the game")
    expect(page.locator("#analyse .move")).to_have_count(10)
    page.click("#analyse [name=export]")
    _, text = downloaded(page, page.locator("#export [name=download]"))
    (record,) = parse_games(text)
    assert ([move.name for move in record.game.moves], record.headers["Goat"]) == (FIVE_CAPTURES, MARKUP)

    page.click("#export [name=cancel]")
    page.click("#analyse [name=import]")
    page.fill("#import textarea", "TGXXT/XXXXX/XXXXX/XXXXX/TXXXT t @15 c4")
    page.click("#import .primary")
    page.click("#question [value=yes]")  # to leaving the variation
    expect(page.locator("#analyse .line")).to_have_text("Best line: A1C1")


def test_checkpoints_are_watched_and_records_stepped_through(page, site):
    for seed in (1, 2):
        save_untrained(site.runs / f"run/checkpoints/{seed}.safetensors", seed=seed)
    (site.runs / "run/games.pgn").write_text("C3 A1B1 *\n\n" + " ".join(FIVE_CAPTURES))
    page.goto(f"{site.url}/#watch")
    expect(page.locator("#watch .status")).to_have_text("Watch a game")
    page.select_option("#watch [data-side=goat] select", label="#1 · run")
    page.select_option("#watch [data-side=tiger] select", label="#2 · run")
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


def test_a_run_shows_its_grades_and_pits_any_two_checkpoints(page, site):
    rows = [
        {"iteration": 2, "grade/optimal": 0.7},
        {"iteration": 4, "grade/optimal": 0.8, "match/rating": -35.2},
        {"iteration": 6, "grade/optimal": 0.912, "grade/optimal_low": 0.9, "grade/optimal_high": 0.923},
        {"iteration": 8},
    ]
    save_run(site.runs / "first", rows, best=6, pruned=[2])
    page.goto(f"{site.url}/#runs")
    expect(page.locator("#runs tbody tr")).to_have_text(["#8 ––", "#6 best91.2%90.0–92.3–", "#4 80.0%−35"])
    expect(page.locator("#runs .grades circle")).to_have_count(3)
    page.check("[aria-label='Checkpoint 8 as tigers']")
    type_number(page, "#runs [name=sims]", 2)
    page.reload()
    page.click("text=Watch #6 v #8")
    expect(page.locator("#watch .player b")).to_have_text(
        ["first 00000006, 2 sims", "first 00000008, 2 sims"]
    )
    page.locator("#watch[data-ply='1']").wait_for()
