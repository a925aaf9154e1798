"""Programs written against a release keep working. Never edit a fixture: add one for each release."""

import json

import pytest
from places import DATA
from surface import surface


def breaks(released, today):
    """What would stop a call that was right for the `released` parameters."""
    positional = [each for each in released if each[1].startswith("POSITIONAL")]
    problems = [f"{old[0]} moved" for old, new in zip(positional, today, strict=False) if old[0] != new[0]]
    now = {name: (kind, default) for name, kind, default in today}
    for name, kind, default in released:
        new_kind, new_default = now.pop(name, (None, None))
        if new_kind not in (kind, "POSITIONAL_OR_KEYWORD") or default not in (new_default, "required"):
            problems.append(f"{name} changed")
    return problems + [
        f"{name} is newly required" for name, (_, default) in now.items() if default == "required"
    ]


@pytest.mark.parametrize("fixture", sorted(DATA.glob("surface-*.json")), ids=lambda path: path.stem)
def test_names_parameters_flags_settings_and_routes_stay(fixture):
    released, today = json.loads(fixture.read_text()), surface()
    assert not released.keys() - today.keys()
    assert not {name: found for name in released if (found := breaks(released[name], today[name]))}


def test_the_check_sees_each_kind_of_break():
    first, second = ["a", "POSITIONAL_OR_KEYWORD", "required"], ["b", "POSITIONAL_OR_KEYWORD", "1"]
    assert not breaks([first], [first, second])
    assert breaks([first, second], [second, first]) == ["a moved", "b moved"]
    assert breaks([first, second], [first]) == ["b changed"]
    assert breaks([second], [["b", "POSITIONAL_OR_KEYWORD", "2"]]) == ["b changed"]
    assert breaks([second], [second, first]) == ["a is newly required"]
