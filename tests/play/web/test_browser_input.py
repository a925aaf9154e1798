"""Input goes where it was aimed, and the page fits the screen."""

import re

import pytest
from board_page import (
    centre,
    choose_profile,
    double_click,
    downloaded,
    expect,
    expect_moves,
    go,
    in_dialog,
    new_game,
    open_analysis,
    point,
    set_up_game,
    settle,
    thinking,
    type_move,
)
from local_site import save_run
from places import DATA

from baghzero.agents.minimax.agent import MinimaxAgent
from baghzero.agents.random_agent import RandomAgent

SIZES = [(320, 568), (844, 390), (1280, 640), (1440, 900)]
LONG_NAME = "default-20261226-104400"


def test_a_double_click_on_a_dialogs_button_does_not_fall_through(page, site):
    page.set_viewport_size({"width": 1000, "height": 700})
    page.goto(site.url)
    new_game(page)
    set_up_game(page, "Random", "goat")
    cancel = in_dialog(page, "[name=cancel]")
    # The button is put over a point of the board, wherever the layout has the two.
    x, y = centre(point(page, "C3"))
    place = f"position: fixed; left: {x - 20}px; top: {y - 15}px"
    cancel.evaluate("(button, place) => (button.style.cssText = place)", place)
    double_click(cancel)
    expect(page.locator("dialog[open]")).to_have_count(0)
    type_move(page, "B1")
    expect_moves(page, "B1")


def test_back_closes_a_dialog(page, site):
    page.goto(f"{site.url}/#watch")
    go(page, "play")
    set_up_game(page, "Random")
    page.evaluate("history.back()")
    expect(page.locator("#watch")).to_be_visible()
    go(page, "profile")


def test_the_arrows_step_through_a_game_and_keep_it_chosen(page, site):
    (site.runs / "two.pgn").write_text("C3 A1B1 *\n\nB1 A1C1 B1 *\n\nD2 *")
    page.goto(f"{site.url}/#watch")
    page.click("summary >> text=A recorded game")
    page.select_option("#watch [name=record]", label="two.pgn")
    page.select_option("#watch [name=game]", index=1)
    expect_moves(page, "B1 A1×C1 B1", "watch")
    page.focus("#watch [name=game]")
    for key in ("ArrowRight", "ArrowRight", "ArrowRight", "ArrowLeft"):
        page.keyboard.press(key)
    expect(page.locator("#watch .move[aria-current]")).to_have_text("A1×C1")
    expect(page.locator("#watch [name=game]")).to_have_value("1")


def test_the_focus_stays_after_a_move(page, site):
    page.goto(site.url)
    new_game(page, "Random")
    point(page, "C3").focus()
    page.keyboard.press("Enter")
    settle(page, 2)
    expect(point(page, "C3")).to_be_focused()
    undo = page.locator("#play [name=undo]")
    undo.focus()
    page.keyboard.press("Enter")
    expect_moves(page, "")
    expect(undo).to_be_focused()

    open_analysis(page, site, "C3 A1B1 A3")
    page.locator("#analyse .move").first.click()
    settle(page, 1, "analyse")
    expect(page.locator("#analyse .move").first).to_be_focused()


def test_the_end_of_a_game_leaves_the_focus_on_its_result(page, site):
    page.goto(site.url)
    new_game(page)
    captures = ["A1×C1", "C1XA1", "a1 x c1", "c1 × a1", "A1xC1"]
    for number, capture in enumerate(captures):
        for ply, move in enumerate(("B1", capture), 2 * number + 1):
            type_move(page, move)
            settle(page, ply)
    expect(page.locator("#play .status")).to_have_text("Tigers win")
    expect(page.locator("#play .status")).to_be_focused()


def test_analyse_takes_moves_while_it_thinks(page, site):
    with thinking(MinimaxAgent):
        open_analysis(page, site, "C3")
        expect(page.locator("#analyse .detail")).to_have_text("Thinking…")
        moves = ["C3"]
        for move in ("A1B1", "A3", "B1A1", "E3", "A1B1", "C5", "B1A1"):  # more than a browser has connections
            for name in re.findall(r"\w\d", move):
                point(page, name, "analyse").click()
            moves.append(move)
            expect_moves(page, " ".join(moves), "analyse")
    settle(page, 8, "analyse")


def test_a_click_while_the_opponent_thinks_moves_nothing_and_says_so(page, site):
    page.goto(site.url)
    new_game(page, "Random")
    with thinking(RandomAgent):
        point(page, "C3").click()
        expect_moves(page, "C3")
        point(page, "B3").click()
        expect(page.locator("#play .detail")).to_contain_text("B3 was not played")
    settle(page, 2)
    expect(page.locator("#play .move")).to_have_count(2)
    expect(page.locator("#play .detail")).to_contain_text("B3 was not played")


def off_screen(page, view):
    """The board and the controls that lie beyond the first screen, and the names that are cut off."""
    wanted = ".frame, .status, .stepper, .typed, [name=new], [name=run], .controls [name=export], .player b"
    return page.locator(f"#{view} :is({wanted})").evaluate_all(
        """parts => {
            scrollTo(0, 0);
            return parts.filter(part => {
                const box = part.getBoundingClientRect();
                const cut = part.matches("b") && part.scrollHeight > part.clientHeight + 2;
                return cut || box.bottom > innerHeight || box.right > innerWidth || box.left < 0;
            }).map(part => part.outerHTML.slice(0, 60));
        }"""
    )


@pytest.mark.parametrize("view", ["play", "watch", "analyse"])
def test_the_board_and_its_controls_fit_the_first_screen(page, site, view):
    names = f'[Goat "{LONG_NAME} 00000108, 400 sims"]\n[Tiger "{LONG_NAME} 00000120, 400 sims"]\n'
    if view == "analyse":
        open_analysis(page, site, f'{names}[Rules "aadu-puli"]\n\nB3')
    else:
        page.goto(f"{site.url}/#{view}")
    if view == "play":
        new_game(page, rules="aadu-puli")
    expect(page.locator(f"#{view} .player")).to_have_count(2)
    for width, height in SIZES:
        page.set_viewport_size({"width": width, "height": height})
        assert off_screen(page, view) == []
        assert page.locator(f"#{view} .frame").bounding_box()["width"] >= 250
        if width > 1000:
            assert page.locator(f"#{view} .moves").bounding_box()["y"] < height / 2


def test_checkpoints_lead_with_what_differs_and_the_best_is_marked(page, site):
    save_run(site.runs / LONG_NAME, [{"iteration": 108}, {"iteration": 120}], best=108)
    page.goto(f"{site.url}/#watch")
    options = page.locator(f"#watch [data-side=goat] [label={LONG_NAME}] option")
    expect(options).to_have_text([re.compile("^#120 ·"), re.compile(r"^#108 \(best\)")])
    page.select_option("#watch [data-side=goat] select", options.last.get_attribute("value"))
    expect(page.locator("#watch [data-side=goat] .note")).to_contain_text(LONG_NAME)


def test_the_south_indian_boards_labels_can_be_read_on_a_phone(page, site):
    page.goto(site.url)
    new_game(page, rules="aadu-puli")
    picture = site.client.get(page.get_attribute("#play .frame > img", "src")).text
    size = float(re.search(r'labels"[^>]* font-size="([\d.]+)', picture)[1])
    assert size / 1000 * page.locator("#play .frame").bounding_box()["width"] >= 9.5


def test_an_export_has_its_profiles_name_and_restores_without_a_duplicate(page, site):
    (site.store.folder / "0123456789ab.json").write_bytes((DATA / "profile-v1.json").read_bytes())
    page.goto(site.url)
    choose_profile(page, "Tëst")
    name, text = downloaded(page, page.locator(".hero >> text=Export"))
    assert "Tëst" in name
    file = {"name": name, "mimeType": "application/json", "buffer": text.encode("utf-8-sig")}
    page.set_input_files("#profile [type=file]", file)
    expect(page.locator("#profile .news")).to_contain_text("Tëst")
    expect(page.locator("[data-figure=Games]")).to_have_text("1")
    assert len(site.get("profiles")["profiles"]) == 1
