"""What a person does on the browser's page, and sees there."""

import tempfile
import threading
from contextlib import contextmanager
from pathlib import Path

import pytest

expect = pytest.importorskip("playwright.sync_api", reason="needs playwright, from the extra `dev`").expect


DOWNLOADS = tempfile.TemporaryDirectory()
_SECOND_CLICK = """place => {
    const options = { detail: 2, bubbles: true, cancelable: true };
    const target = document.elementFromPoint(...place);
    for (const type of ["mousedown", "click"]) target.dispatchEvent(new MouseEvent(type, options));
}"""
_PLACES = """selectors => {
    scrollTo(0, 0);
    const boxes = selectors.map(selector => document.querySelector(selector).getBoundingClientRect());
    return boxes.map(box => [box.x + box.width / 2, box.y + box.height / 2]);
}"""


def in_firefox(page):
    return page.context.browser.browser_type.name == "firefox"


def tap(locator):
    """Playwright cannot touch an ordinary Firefox."""
    return locator.click() if in_firefox(locator.page) else locator.tap()


def double_click(locator):
    """Playwright's clicks in an ordinary Firefox all count as first ones, so there the second is made up."""
    page = locator.page
    if not in_firefox(page):
        return locator.dblclick()
    locator.scroll_into_view_if_needed()
    place = centre(locator)
    page.mouse.click(*place)
    return page.evaluate(_SECOND_CLICK, place)


def point(page, name, view="play"):
    return page.locator(f"#{view} [data-point={name}]")


def centre(locator):
    box = locator.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def click_points(page, names, view="play"):
    """As a person does, without waiting for anything in between."""
    for place in page.evaluate(_PLACES, [f"#{view} [data-point={name}]" for name in names.split()]):
        page.mouse.click(*place)


def until_asked(page, site, ending):
    """Wait until the server has an answer for a path with this ending."""
    for _ in range(3000):
        if any(path.endswith(ending) for path in site.network.paths):
            return
        page.wait_for_timeout(20)
    pytest.fail(f"The page never asked for {ending}.")


def catch_up(page):
    """Spares a test the seconds until the page next looks for news."""
    page.evaluate("dispatchEvent(new Event('focus'))")


def pieces(page, view="play"):
    """The board's rows in OBX, from what the page tells a screen reader."""
    labels = page.locator(f"#{view} .point").evaluate_all("points => points.map(point => point.ariaLabel)")
    return "".join({"tiger": "T", "goat": "G", "empty": "X"}[label.split(", ")[1]] for label in labels)


def expect_moves(page, moves, view="play"):
    expect(page.locator(f"#{view} .move")).to_have_text(moves.split())


def settle(page, ply, view="play"):
    """Wait until `ply` moves or more are on the board, and nothing is thinking."""
    earlier = "".join(f":not([data-ply='{number}'])" for number in range(ply))
    page.locator(f"#{view}[data-state]:not([data-state=waiting], [aria-busy]){earlier}").wait_for()


def go(page, view):
    page.click(f"nav [href='#{view}']")
    page.locator(f"#{view}:not([aria-busy])").wait_for()


def in_dialog(page, selector):
    return page.locator(f"dialog[open] {selector}").last


def submit_dialog(page):
    in_dialog(page, ".primary").click()
    expect(page.locator("dialog[open]")).to_have_count(0)
    expect(page.locator("[aria-busy]")).to_have_count(0)


def set_up_game(page, opponent, side="", rules="standard"):
    """`opponent` is a label of the list."""
    settle(page, 0)
    page.click("#play [name=new]")
    page.select_option("#play [name=rules]", rules)
    page.select_option("#play .picker select", label=opponent)
    page.select_option("#play [name=side]", side)


def new_game(page, opponent="A second person at this screen", side="goat", rules="standard"):
    set_up_game(page, opponent, side, rules)
    submit_dialog(page)
    expect(page.locator("#play .players")).to_contain_text(
        "Second player" if "person" in opponent else opponent
    )


def type_move(page, move):
    page.fill("#play [name=move]", move)
    page.keyboard.press("Enter")


def type_number(page, selector, number):
    """In an ordinary Firefox, `fill` would add to the old number."""
    page.press(selector, "ControlOrMeta+a")
    page.keyboard.type(str(number))


def open_analysis(page, site, text):
    """With a cheap analyst."""
    page.goto(f"{site.url}/#analyse?analyst=minimax-1")
    go(page, "analyse")
    page.click("#analyse [name=import]")
    in_dialog(page, "textarea").fill(text)
    submit_dialog(page)


def choose_profile(page, name):
    go(page, "profile")
    page.locator(".known button", has_text=name).click()
    expect(page.locator(".hero h1")).to_have_text(name)


def downloaded(page, button):
    """The name and the text of the file that pressing `button` saves."""
    if not in_firefox(page):
        with page.expect_download() as download:
            button.click()
        return download.value.suggested_filename, download.value.path().read_text(encoding="utf-8")
    folder = Path(DOWNLOADS.name)  # Playwright hears of no download there
    earlier = set(folder.iterdir())
    button.click()
    for _ in range(600):
        for path in set(folder.iterdir()) - earlier:
            if path.suffix != ".part" and path.stat().st_size:
                return path.name, path.read_text(encoding="utf-8")
        page.wait_for_timeout(100)
    pytest.fail("Nothing was downloaded.")


@contextmanager
def thinking(agent_class):
    """Agents of this class decide nothing until the block ends."""
    release = threading.Event()
    decide = agent_class.decide

    def slowly(agent, games):
        release.wait(120)
        return decide(agent, games)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(agent_class, "decide", slowly)
        try:
            yield
        finally:
            release.set()
