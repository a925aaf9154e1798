import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from baghzero.support.errors import InputError
from baghzero.support.options import number_or_text, parse_options

OPTIONS = st.dictionaries(st.text("ab_.", min_size=1), st.text("aB1=/-", min_size=1))


@settings(max_examples=50, deadline=None, derandomize=True, database=None)
@given(OPTIONS, st.text(" \t", max_size=2))
def test_spaces_blank_items_and_the_case_of_keys_make_no_difference(options, gap):
    items = [f"{gap}{key.upper()}{gap}={gap}{value}{gap}" for key, value in options.items()]
    assert parse_options([gap, *items, gap], "a=1") == options


@pytest.mark.parametrize("item", ["depth", "depth=", "=4", " = "])
def test_half_an_option_is_refused_with_the_example(item):
    with pytest.raises(InputError, match=f"{item}.*ms=50"):
        parse_options([item], "ms=50")


def test_a_key_given_twice_is_refused_unless_the_last_wins():
    with pytest.raises(InputError, match="DEPTH"):
        parse_options(["depth=1", "DEPTH=2"], "ms=50")
    assert parse_options(["depth=1", "DEPTH=2"], "ms=50", last_wins=True) == {"depth": "2"}


@pytest.mark.parametrize(("text", "value"), [("-4", -4), ("4.0", 4.0), ("1e-3", 0.001), ("4x", "4x")])
def test_numbers_keep_their_type(text, value):
    assert number_or_text(text) == value and type(number_or_text(text)) is type(value)
