import pytest

from baghzero.support.errors import InputError
from baghzero.support.versions import Format, NewerFormatError

DIARY = Format("diary", 4, {3: lambda steps: [*steps, "3 to 4"], 1: lambda steps: [*steps, "1 to 2"]})


@pytest.mark.parametrize(
    ("found", "steps"), [(1, ["1 to 2", "3 to 4"]), (2, ["3 to 4"]), (3, ["3 to 4"]), (4, [])]
)
def test_an_older_version_passes_through_each_later_migration_in_order(found, steps):
    assert DIARY.upgrade([], found, "old.json") == steps


def test_a_newer_version_is_refused_by_name():
    with pytest.raises(NewerFormatError, match="new.json.*diary.*5.*4"):
        DIARY.upgrade([], 5, "new.json")


@pytest.mark.parametrize("found", [0, -1, None, True, "1", 1.0, [1]])
def test_what_is_no_version_is_damage_and_not_news(found):
    with pytest.raises(InputError, match="odd.json") as refusal:
        DIARY.check(found, "odd.json")
    assert not isinstance(refusal.value, NewerFormatError)
