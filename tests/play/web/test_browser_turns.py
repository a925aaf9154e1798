"""However slow the server is, each thing that a person does happens once, in order, and where they did it."""

import pytest
from board_page import (
    catch_up,
    choose_profile,
    click_points,
    double_click,
    expect,
    expect_moves,
    go,
    in_dialog,
    new_game,
    open_analysis,
    point,
    settle,
    submit_dialog,
    type_move,
    until_asked,
)


def test_a_move_made_during_a_hint_is_played(page, site):
    page.goto(site.url)
    new_game(page)
    with site.network.holding("hint"):
        page.click("#play [name=hint]")
        until_asked(page, site, "hint")
        click_points(page, "C3")
        expect_moves(page, "C3")
    type_move(page, "A1B1")
    settle(page, 2)
    expect(page.locator("#play .mark.advice")).to_have_count(0)


def test_clicked_dragged_and_typed_moves_wait_their_turn(page, site):
    page.goto(site.url)
    new_game(page)
    with site.network.holding("move"):
        click_points(page, "C3 A1 B1 A3")
        point(page, "E5").drag_to(point(page, "E4"))
        type_move(page, "D2")
        type_move(page, "B1A1")
    expect_moves(page, "C3 A1B1 A3 E5E4 D2 B1A1")


def test_quick_moves_and_steps_in_analyse_all_count(page, site):
    open_analysis(page, site, "C3 A1B1")
    with site.network.holding("timeline"):
        click_points(page, "A3 E5 E4 D2", "analyse")
        page.click("#analyse [aria-label='Previous move']")
    expect_moves(page, "C3 A1B1 A3 E5E4 D2", "analyse")
    expect(page.locator("#analyse .move[aria-current]")).to_have_text("E5E4")


def test_a_double_click_acts_once_except_on_a_step(page, site):
    open_analysis(page, site, "C3 A1B1 A3 E5E4")
    double_click(page.locator("#analyse [aria-label='Previous move']"))
    expect(page.locator("#analyse .move[aria-current]")).to_have_text("A1B1")
    double_click(point(page, "D2", "analyse"))
    expect_moves(page, "C3 A1B1 D2", "analyse")
    settle(page, 3, "analyse")
    expect(page.locator("#analyse .detail")).not_to_contain_text("illegal")
    double_click(page.locator("#analyse [name=back]"))
    settle(page, 0, "analyse")
    expect_moves(page, "C3 A1B1 A3 E5E4", "analyse")

    go(page, "play")
    new_game(page)
    for ply, move in enumerate(("C3", "A1B1"), 1):
        type_move(page, move)
        settle(page, ply)
    double_click(page.locator("#play [name=undo]"))
    page.click("#play [name=resign]")
    submit_dialog(page)
    expect_moves(page, "C3")
    games = site.network.paths.count("/api/games")
    double_click(page.locator("#play [name=again]"))
    expect_moves(page, "")
    settle(page, 0)
    assert site.network.paths.count("/api/games") == games + 1


def challenge(page):
    choose_profile(page, "Asha")
    page.click("text=Challenge")


def import_in_watch(page):
    go(page, "watch")
    page.click("summary >> text=A recorded game")
    page.click("#watch [name=import]")
    in_dialog(page, "textarea").fill("C3 A1B1")
    in_dialog(page, ".primary").click()
    in_dialog(page, "[name=cancel]").click()


def analyse_the_game(page):
    click_points(page, "C3")
    page.click("#play [name=resign]")
    submit_dialog(page)
    page.click("#play [name=analyse]")


@pytest.mark.parametrize(
    ("begin", "slow", "result", "shown"),
    [
        (challenge, "games", "play", "Random"),
        (import_in_watch, "records", "watch", "A1B1"),
        (analyse_the_game, "records", "analyse", "Second player"),
    ],
)
def test_a_slow_answer_leaves_the_person_where_they_went(page, site, begin, slow, result, shown):
    site.post("profiles", name="Asha")
    page.goto(f"{site.url}/#analyse?analyst=minimax-1")
    go(page, "play")
    new_game(page)
    site.network.paths.clear()
    with site.network.holding(slow):
        begin(page)
        until_asked(page, site, slow)
        go(page, "runs")
        remembered = f"localStorage.getItem('baghzero.1.view.{result}')"
        before = page.evaluate(remembered)
    page.wait_for_function(f"before => {remembered} !== before", arg=before)
    assert page.evaluate("location.hash").startswith("#runs")
    go(page, result)
    expect(page.locator(f"#{result}")).to_contain_text(shown)


LOSE_THE_SERVER_AFTER_A_MOVE = """() => {
  const send = window.fetch;
  window.findTheServer = () => void (window.fetch = send);
  window.fetch = (url, options) => (/reply|catalog/.test(url) ? Promise.reject() : send(url, options));
}"""


def test_a_failed_reply_says_so_and_the_game_goes_on_when_the_server_is_back(page, site):
    page.goto(site.url)
    new_game(page, "Random")
    page.evaluate(LOSE_THE_SERVER_AFTER_A_MOVE)
    click_points(page, "C3")
    expect(page.locator("#play .status")).to_have_text("No reply from the tigers")
    page.evaluate("findTheServer()")
    catch_up(page)
    settle(page, 2)
    expect(page.locator("#play .status")).to_have_text("Your move")
