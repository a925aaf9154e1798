import random

import pytest
import tomli_w

from baghzero.env import InputError, load_rules
from baghzero.support.files import parse_toml
from baghzero.training import load_config


def test_configs_and_rules_pasted_from_a_page_read_like_typed_ones(tmp_path):
    path = tmp_path / "pasted.toml"
    path.write_text("iterations\xa0=\xa02\n[search]\n\xa0sims\xa0=\xa016", "utf-8")
    assert load_config(path) == load_config("default", {"iterations": 2, "search.sims": 16})
    path.write_text("board\xa0=\u202f“aadu-puli”\u200b", "utf-8")
    assert load_rules(path) == load_rules("aadu-puli")


def test_valid_text_is_never_altered():
    chance = random.Random(0)
    for _ in range(200):
        words = ["".join(chance.choices("a.'\" \xa0“’\u200b=#\\", k=chance.randrange(9))) for _ in range(4)]
        data = {words[0]: {words[1]: [words[2], {words[3]: 1.5}]}}
        assert parse_toml(tomli_w.dumps(data)) == data


@pytest.mark.parametrize("load", [load_config, load_rules])
@pytest.mark.parametrize("text", ["board = ", "board = " + "[" * 5000 + "]" * 5000], ids=["cut", "endless"])
def test_invalid_text_is_refused_by_the_file_s_name(load, text, tmp_path):
    (tmp_path / "bad.toml").write_text(text)
    with pytest.raises(InputError, match="bad.toml is not valid TOML"):
        load(tmp_path / "bad.toml")


@pytest.mark.parametrize("load", [load_config, load_rules])
@pytest.mark.parametrize("text", ["", "\ufeff\n", "# minutes = 2\n"])
def test_a_file_that_sets_nothing_is_refused(load, text, tmp_path):
    (tmp_path / "unsaved.toml").write_text(text, "utf-8")
    with pytest.raises(InputError, match="unsaved.toml.* sets nothing"):
        load(tmp_path / "unsaved.toml")
