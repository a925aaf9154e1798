"""The page loses no work without a question, and what it shows is true."""

import json
import re
import shutil

from board_page import (
    catch_up,
    choose_profile,
    click_points,
    expect,
    expect_moves,
    go,
    in_dialog,
    new_game,
    open_analysis,
    point,
    set_up_game,
    settle,
    submit_dialog,
    thinking,
    type_move,
    type_number,
    until_asked,
)
from local_site import FIVE_CAPTURES, save_run, save_untrained
from places import DATA
from small_games import SQUARE, small_table

from baghzero.agents.random_agent import RandomAgent
from baghzero.arena.records import GameRecord, format_games
from baghzero.env import Game

GAME = '[Goat "Asha"]\n[Tiger "Bir"]\n[Rules "standard:captures_to_win=3"]\n\nC3 {the centre} A1B1 A3 E5E4'


def test_a_challenge_asks_before_it_leaves_a_game(page, site):
    site.post("profiles", name="Asha")
    page.goto(site.url)
    new_game(page)
    type_move(page, "C3")
    expect_moves(page, "C3")
    address = page.url
    choose_profile(page, "Asha")
    page.click("text=Challenge")
    in_dialog(page, "button:text('Cancel')").click()
    go(page, "play")
    expect_moves(page, "C3")

    go(page, "profile")
    page.click("text=Challenge")
    submit_dialog(page)
    expect(page.locator("#play .players")).to_contain_text("Random")
    page.goto(address)
    expect(page.locator("#play .players")).to_contain_text("Second player")
    expect_moves(page, "C3")


def test_a_game_and_its_variation_outlive_a_reload_and_the_server(page, site):
    open_analysis(page, site, GAME)
    settle(page, 4, "analyse")
    page.locator("#analyse .move").nth(1).click()
    point(page, "D4", "analyse").click()
    expect_moves(page, "C3 A1B1 D4", "analyse")
    site.restart()
    page.evaluate("localStorage.clear()")
    page.reload()
    expect_moves(page, "C3 A1B1 D4", "analyse")
    page.click("text=Back to the game")
    expect_moves(page, "C3 A1B1 A3 E5E4", "analyse")
    page.click("text=To the variation")
    expect_moves(page, "C3 A1B1 D4", "analyse")

    page.locator("#analyse .move").nth(1).click()
    point(page, "D2", "analyse").click()
    expect_moves(page, "C3 A1B1 D2", "analyse")
    page.evaluate("history.back()")
    expect_moves(page, "C3 A1B1 D4", "analyse")


def test_a_move_at_the_last_position_keeps_the_headers(page, site):
    open_analysis(page, site, GAME)
    settle(page, 4, "analyse")
    point(page, "D2", "analyse").click()
    expect_moves(page, "C3 A1B1 A3 E5E4 D2", "analyse")
    expect(page.locator("#analyse .player b")).to_have_text(["Asha", "Bir"])


def test_a_game_goes_on_after_the_server_was_stopped(page, site):
    rules = site.imported(GAME)[0]["source"]["rules"]
    game = site.new_game(rules=rules, opponent={"id": "random"}, side="goat")
    site.post(f"{game}/move", move="C3")
    site.restart()
    page.goto(f"{site.url}/#play?game={game.removeprefix('games/')}")
    expect(page.locator("#play .player.tiger")).to_contain_text("0 of 3 captured")
    settle(page, 2)
    site.stop()
    catch_up(page)
    expect(page.locator("#alert")).to_be_visible()
    site.start()
    catch_up(page)
    expect(page.locator("#alert")).to_be_hidden()
    type_move(page, "B3")
    settle(page, 4)


def test_a_reload_keeps_the_agents_their_strength_and_the_rules(page, site):
    page.goto(f"{site.url}/#watch")
    go(page, "watch")
    page.select_option("#watch [name=rules]", "aadu-puli")
    page.select_option("#watch [data-side=goat] select", "mcts")
    type_number(page, "#watch [data-side=goat] input", 77)
    page.uncheck("#watch [name=opening]")
    go(page, "analyse")
    page.select_option("#analyse .picker select", "minimax")
    page.reload()
    expect(page.locator("#analyse .picker select")).to_have_value("minimax")
    go(page, "watch")
    expect(page.locator("#watch [name=rules]")).to_have_value("aadu-puli")
    expect(page.locator("#watch [data-side=goat] input")).to_have_value("77")
    expect(page.locator("#watch [name=opening]")).not_to_be_checked()


def test_the_printed_address_lets_a_browser_in_and_then_leaves_the_address_bar(page, site):
    page.context.clear_cookies()
    assert page.goto(site.url).status == 403
    page.goto(f"{site.url}/?token={site.token}#watch")
    expect(page.locator("#watch .status")).to_have_text("Watch a game")
    assert page.evaluate("location.href").startswith(f"{site.url}/#watch")


def test_a_move_typed_while_the_opponent_thinks_is_kept(page, site):
    page.goto(site.url)
    new_game(page, "Random")
    with thinking(RandomAgent):
        type_move(page, "C3")
        expect_moves(page, "C3")
        type_move(page, "B3")
    settle(page, 2)
    expect(page.locator("#play [name=move]")).to_have_value("B3")
    page.keyboard.press("Enter")
    settle(page, 4)
    expect(page.locator("#play [name=move]")).to_have_value("")


def test_adding_a_profile_renames_none(page, site):
    site.post("profiles", name="Asha")
    page.goto(site.url)
    choose_profile(page, "Asha")
    for button, name in (("New profile", "Bir"), ("Edit", "Bina")):
        page.click(f"button:text-is('{button}')")
        in_dialog(page, "[name=name]").fill(name)
        submit_dialog(page)
    assert [each["name"] for each in site.get("profiles")["profiles"]] == ["Asha", "Bina"]


def test_a_game_follows_the_profile_and_says_if_it_is_rated(page, site):
    for name in ("Asha", "Bir"):
        site.post("profiles", name=name)
    page.goto(site.url)
    choose_profile(page, "Asha")
    go(page, "play")
    new_game(page, "Random")
    type_move(page, "C3")
    settle(page, 2)
    for name, standing in (("Bir", "Unrated"), ("Asha", "Rated")):
        choose_profile(page, name)
        go(page, "play")
        expect(page.locator("#play .player.goat b")).to_have_text(name)
        assert page.text_content("#play .badge").startswith(standing)
    go(page, "profile")
    page.click(".hero >> text=Delete")
    submit_dialog(page)
    expect(page.locator(".hero")).to_have_count(0)
    go(page, "play")
    expect(page.locator("#play .player.goat b")).to_have_text("You")
    expect(page.locator("#play .badge")).to_contain_text("Unrated")


def test_a_pruned_analysts_numbers_leave_with_its_name(page, site):
    checkpoint = site.runs / "run/checkpoints/1.safetensors"
    save_untrained(checkpoint)
    (agent,) = (each["id"] for each in site.get("catalog")["agents"] if each["group"] == "run")
    page.goto(f"{site.url}/#analyse")
    settle(page, 0, "analyse")
    table = page.locator("#analyse .candidates")
    of_pretrained = table.text_content()
    page.select_option("#analyse .picker select", agent)
    settle(page, 0, "analyse")
    assert table.text_content() != of_pretrained
    checkpoint.unlink()
    go(page, "profile")
    go(page, "analyse")
    expect(page.locator("#analyse .picker select")).to_have_value("pretrained")
    expect(table).to_have_text(of_pretrained)
    expect(page.locator("#analyse .picker .note")).to_contain_text("Pretrained")


def test_each_view_shows_its_own_rules(page, site):
    open_analysis(page, site, '[Rules "no-repeat"]\n\nC3')
    page.click("#analyse [name=import]")
    expect(in_dialog(page, "[name=rules]")).to_have_value("standard")
    page.keyboard.press("Escape")
    go(page, "play")
    new_game(page, rules="capture-all")
    for view, rules in (("play", "Capture all"), ("analyse", "No repeats"), ("watch", "Standard")):
        go(page, view)
        expect(page.locator(f"#{view} .controls .rules")).to_contain_text(rules)


def test_new_checkpoints_and_records_appear_unasked(page, site):
    page.goto(f"{site.url}/#watch")
    expect(page.locator("#watch .status")).to_have_text("Watch a game")
    save_untrained(site.runs / "run/checkpoints/7.safetensors")
    (site.runs / "new.pgn").write_text("C3 A1B1")
    expect(page.locator("#watch [name=record]")).to_contain_text("new.pgn")
    expect(page.locator("#watch [data-side=goat] [label=run] option")).to_have_count(1)


def test_an_export_says_what_it_drops(page, site):
    open_analysis(page, site, GAME)
    page.click("#analyse [name=export]")
    in_dialog(page, "[name=format]").select_option("moves")
    dialog = page.locator("dialog[open]")
    expect(dialog).to_contain_text("Goat, Tiger")
    expect(dialog).to_contain_text("the rules")
    expect(dialog).to_contain_text("comments")
    expect(dialog).not_to_contain_text("--")
    in_dialog(page, "[name=format]").select_option("pgn")
    expect(dialog.locator(".notes p")).to_have_count(0)
    expect(in_dialog(page, "[name=text]")).to_have_value(re.compile("C3 {the centre} A1B1"))


def test_a_game_that_is_left_out_of_a_file_is_named(page, site):
    whole = site.post("export", source={"rules": "standard", "moves": ["C3", "A1B1"]}, format="pgn")["text"]
    (site.runs / "torn.pgn").write_text(f"{whole}\n{whole[:-4]}")
    page.goto(f"{site.url}/#watch")
    page.click("summary >> text=A recorded game")
    page.select_option("#watch [name=record]", label="torn.pgn")
    expect(page.locator("#watch .notes")).to_contain_text("Game 2")
    page.click("#watch [name=import]")
    in_dialog(page, "[type=file]").set_input_files(site.runs / "torn.pgn")
    expect(in_dialog(page, "textarea")).not_to_have_value("")
    in_dialog(page, ".primary").click()
    expect(page.locator("#question[open]")).to_contain_text("Game 2")


def test_only_a_game_with_a_move_makes_the_sides_swap(page, site):
    page.goto(site.url)
    new_game(page, "Random")
    type_move(page, "C3")
    settle(page, 2)
    page.click("#play [name=resign]")
    submit_dialog(page)
    for opponent in ("Minimax", "Random", "Minimax"):
        set_up_game(page, opponent)
        submit_dialog(page)
        expect(page.locator("#play .players")).to_contain_text(opponent)
        expect(page.locator("#play .player.tiger b")).to_have_text("You")


def test_an_error_is_plain_and_the_next_key_clears_it(page, site):
    (site.runs / "wrong.pgn").write_text("1. C3 A1A3")
    page.goto(f"{site.url}/#watch")
    page.click("summary >> text=A recorded game")
    page.select_option("#watch [name=record]", label="wrong.pgn")
    expect(page.locator("#alert")).to_contain_text("A1A3")
    page.keyboard.press("Tab")
    expect(page.locator("#alert")).to_be_hidden()


def resign(page):
    page.click("#play [name=resign]")
    submit_dialog(page)


def test_any_game_that_is_opened_goes_to_the_profile_that_it_shows(page, site):
    asha, bir = (site.post("profiles", name=name)["id"] for name in ("Asha", "Bir"))
    page.goto(site.url)
    choose_profile(page, "Asha")
    go(page, "play")
    new_game(page, "Random")
    first = page.evaluate("location.hash")
    new_game(page, "Minimax")
    choose_profile(page, "Bir")
    page.evaluate("hash => (location.hash = hash)", first)
    expect(page.locator("#play .player b")).to_have_text(["Bir", "Random"])
    resign(page)
    assert [site.get(f"profiles/{key}")["played"] for key in (asha, bir)] == [0, 1]


def test_restoring_an_export_leaves_the_game_under_way_alone(page, site):
    site.post("profiles", name="Asha")
    page.goto(site.url)
    choose_profile(page, "Asha")
    go(page, "play")
    new_game(page, "Random")
    go(page, "profile")
    page.set_input_files("#profile [type=file]", DATA / "profile-v2.json")
    expect(page.locator("#profile .news")).to_contain_text("Tëst")
    go(page, "play")
    assert page.text_content("#play .player.goat b") == "Asha"
    choose_profile(page, "Tëst")
    expect(page.locator(".hero .judged")).to_have_text("5 moves judged")
    page.click("text=Replay")
    expect(page.locator("#watch .move")).to_have_count(len(FIVE_CAPTURES))


def test_a_result_is_saved_at_the_second_try(page, site):
    file = site.store.folder / f"{site.post('profiles', name='Asha')['id']}.json"
    whole = file.read_text()
    page.goto(site.url)
    choose_profile(page, "Asha")
    go(page, "play")
    new_game(page, "Random")
    file.write_text("damaged")
    resign(page)
    detail = page.locator("#play .detail")
    expect(detail).to_contain_text("not saved")
    file.write_text(whole)
    page.click("#play [name=retry]")
    expect(detail).to_have_text("The goats resigned. Rating 1000 to 961.")
    expect(page.locator("#play [name=retry]")).to_be_hidden()


def test_a_click_on_the_board_leaves_the_result_in_view(page, site):
    page.goto(site.url)
    new_game(page, "Random")
    resign(page)
    expect(page.locator("#play .status")).to_have_text("Tigers win")
    click_points(page, "B1")
    site.network.paths.clear()
    catch_up(page)
    until_asked(page, site, page.evaluate("location.hash").partition("game=")[2][:24])
    settle(page, 0)
    assert page.text_content("#play .detail").strip() == "The goats resigned."


def test_a_guest_is_asked_in_plain_english_whether_to_resign(page, site):
    page.goto(site.url)
    new_game(page, "Random")
    page.click("#play [name=resign]")
    expect(in_dialog(page, "p")).to_have_text("The game counts as a loss for you.")


def test_the_import_dialog_keeps_the_rules_that_were_chosen(page, site):
    open_analysis(page, site, "C3")
    for expected in ("standard", "aadu-puli"):
        page.click("#analyse [name=import]")
        expect(in_dialog(page, "[name=rules]")).to_have_value(expected)
        in_dialog(page, "[name=rules]").select_option("aadu-puli")
        page.keyboard.press("Escape")


def test_a_variations_first_move_leads_into_the_whole_variation(page, site):
    open_analysis(page, site, GAME)
    page.locator("#analyse .move").nth(1).click()
    for points, moves in (("D4", "C3 A1B1 D4"), ("B1 A1", "C3 A1B1 D4 B1A1")):
        click_points(page, points, "analyse")
        expect_moves(page, moves, "analyse")
    page.click("text=Back to the game")
    expect_moves(page, "C3 A1B1 A3 E5E4", "analyse")
    click_points(page, "D4", "analyse")
    expect_moves(page, "C3 A1B1 D4 B1A1", "analyse")
    expect(page.locator("#analyse .move[aria-current]")).to_have_text("D4")


def test_analyse_notices_a_table_that_was_built_meanwhile(page, site, monkeypatch):
    open_analysis(page, site, format_games([GameRecord(Game(rules=SQUARE))]))
    settle(page, 0, "analyse")
    expect(page.locator("#analyse .detail")).not_to_contain_text("With perfect play")
    monkeypatch.setenv("BAGHZERO_TABLE", str(small_table(SQUARE).folder))
    catch_up(page)
    expect(page.locator("#analyse .detail")).to_contain_text("With perfect play")


def test_a_network_analyses_a_game_that_plays_on_past_a_repetition(page, site):
    position = "TXGGT/XGGGG/GGGGG/GGGGG/TGGXT t @0 c2"
    game = Game(position, rules="standard:repetition=allowed", moves=("A1B1 C5D5 B1A1 D5C5 " * 2).split())
    save_untrained(site.runs / "run/checkpoints/1.safetensors")
    open_analysis(page, site, format_games([GameRecord(game)]))
    page.select_option("#analyse .picker select", label="#1 · run")
    expect(page.locator("#analyse .candidates th").nth(1)).to_have_text("Visits")


def test_runs_follows_a_run_as_it_grows_and_goes(page, site):
    for name in ("first", "second"):
        save_run(site.runs / name, [{"iteration": 1}])
    page.goto(f"{site.url}/#runs")
    button = page.locator("#runs [name=pit]")
    expect(button).to_contain_text("Watch #1")
    save_run(site.runs / "first", [{"iteration": 1}, {"iteration": 2}])
    catch_up(page)
    expect(button).to_have_text("Watch #2 v #1")
    shutil.rmtree(site.runs / "first")
    catch_up(page)
    expect(page.locator("#runs .of-run h1")).to_have_text("second")
    button.click()
    expect(page.locator("#watch .player b")).to_have_text(["second 00000001, 400 sims", "Minimax, depth 4"])


def test_runs_shows_a_real_runs_grades_and_leads_to_its_games(page, site):
    run = shutil.copytree(DATA / "graded-run-v2", site.runs / "graded")
    last = json.loads((run / "metrics.jsonl").read_text().splitlines()[-1])
    save_untrained(run / f"checkpoints/{last['iteration']:08d}.safetensors")
    (run / "games").mkdir()
    (run / "games/00000001.pgn").write_text("C3 A1B1 *")
    (site.runs / "other.pgn").write_text("B1 *")
    page.goto(f"{site.url}/#runs")
    low, high = (100 * last[f"grade/optimal_{end}"] for end in ("low", "high"))
    expect(page.locator("#runs tbody tr")).to_contain_text(f"{last['grade/optimal']:.1%}{low:.1f}–{high:.1f}")
    files = page.locator("#runs [name=record]")
    expect(files.locator("option")).to_have_text(["Choose a file", "graded/games/00000001.pgn"])
    files.select_option(index=1)
    expect_moves(page, "C3 A1B1", "watch")
