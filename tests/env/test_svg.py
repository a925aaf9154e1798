import math
import re
from itertools import combinations
from xml.etree import ElementTree

import pytest
from small_games import OBLONG

from baghzero.env import Game, InputError, load_rules
from baghzero.env.svg import DESIGNS, SIZE, board_svg, lay_out, render_svg


def drawn(picture, side):
    uses = (node for node in ElementTree.fromstring(picture) if node.get("href", "").endswith(f"-{side}"))
    return {tuple(map(float, re.findall(r"[\d.]+", node.get("transform"))[:2])) for node in uses}


@pytest.mark.parametrize("design", DESIGNS)
@pytest.mark.parametrize("rules", ["standard", "aadu-puli", OBLONG], ids=["standard", "aadu-puli", "oblong"])
def test_a_picture_is_self_contained_and_fits_its_board(design, rules):
    picture = render_svg(Game(rules=rules, moves=["B2"]), design)
    ids = re.findall(r' id="([^"]+)"', picture)
    assert len(ids) == len(set(ids))
    assert {link[1:] for link in re.findall(r'(?:href="|url\()([^")]+)', picture)} <= set(ids)
    board = load_rules(rules).board
    assert (len(drawn(picture, "tiger")), len(drawn(picture, "goat"))) == (len(board.tiger_starts), 1)
    places, radius = lay_out(board)
    assert all(radius < coordinate < SIZE - radius for place in places for coordinate in place)


def test_the_notebook_view_puts_each_piece_on_its_point():
    picture = Game(moves=["B1", "A1C1", "C3"])._repr_svg_()
    assert drawn(picture, "goat") == {(500, 500)}
    assert drawn(picture, "tiger") == {(500, 166), (834, 166), (166, 834), (834, 834)}
    assert "Tigers to move · 18 in hand · 1 captured" in picture


def test_pictures_in_one_notebook_do_not_borrow_each_others_parts():
    pictures = [render_svg(Game(), "brass"), render_svg(Game(), "wood"), render_svg(Game(rules="aadu-puli"))]
    ids = [name for picture in pictures for name in re.findall(r' id="([^"]+)"', picture)]
    assert len(ids) == len(set(ids))


def test_each_label_of_the_south_indian_board_is_apart_and_just_up_and_left_of_its_point():
    board = load_rules("aadu-puli").board
    found = re.findall(r'<text x="(\d+)" y="(\d+)">(\w+)<', board_svg(board, "brass"))
    labels = {name: (int(x), int(y)) for x, y, name in found}
    assert min(math.dist(*pair) for pair in combinations(labels.values(), 2)) > 60
    for name, (x, y) in zip(board.point_names, lay_out(board).places, strict=True):
        assert 0 <= x - labels[name][0] < 90 and -15 < y - labels[name][1] < 90


def test_an_unknown_design_is_refused():
    with pytest.raises(InputError, match="Did you mean 'slate'"):
        render_svg(Game(), "../slate")
