import codecs
import json
import random
import runpy
import tomllib

import pytest
from places import ROOT

from baghzero.agents.settings import Settings, setting_names
from baghzero.env import InputError, load_rules
from baghzero.training import TrainConfig, load_config
from baghzero.training.config_file import PRESETS, flatten, format_config, parse_assignments

TEXT = "# Mine, é\nminutes = 2\n\n[search]\nsoftness = 0.5\n"


@pytest.mark.parametrize("preset", sorted(path.stem for path in PRESETS.glob("*.toml")))
def test_presets_load_and_survive_being_written(preset, tmp_path):
    config = load_config(preset)
    load_rules(config.rules)
    (tmp_path / "copy.toml").write_text(format_config(config))
    assert load_config(tmp_path / "copy.toml") == config


def test_every_setting_is_documented_where_it_is_declared():
    models = [TrainConfig]
    for model in models:
        for name, field in model.model_fields.items():
            if isinstance(field.default, Settings):
                models.append(type(field.default))
            else:
                assert field.description, name


def test_the_reference_of_settings_is_up_to_date():
    script = runpy.run_path(str(ROOT / "docs" / "make_settings.py"))
    page = script["PAGE"].read_text(encoding="utf-8")
    assert page == script["page"](), "Run: python docs/make_settings.py"
    names = set(setting_names(TrainConfig)) - {"custom"}  # which is a section of the user's own
    assert all(f"| `{name.rpartition('.')[2]}` |" in page for name in names) and "## `custom`" in page


@pytest.mark.parametrize(
    "content",
    [
        TEXT.encode(),
        codecs.BOM_UTF8 + TEXT.replace("\n", "\r\n").encode(),
        TEXT.encode("utf-16"),
        TEXT.upper().encode("cp1252"),
    ],
)
def test_a_file_changes_only_what_it_names(content, tmp_path):
    (tmp_path / "my config.toml").write_bytes(content)
    config = load_config(tmp_path / "my config.toml")
    assert (config.minutes, config.search.softness) == (2, 0.5)
    assert config.search.sims == TrainConfig().search.sims != config.play.sims


def test_one_limit_lifts_the_other():
    assert load_config("default", {"iterations": 3}).minutes is None
    assert load_config("smoke", {"minutes": 3}).iterations is None


@pytest.mark.parametrize(
    ("assignment", "message"),
    [
        ("network.widht=3", "Did you mean 'network.width'"),
        ("width=3", "Did you mean 'network.width'"),
        ("lerner.reuse=3", "Did you mean 'learner.reuse'"),
        ("network.width=-1", "network.width = -1"),
        ("network.width=wide", "network.width = wide"),
        ("network.width=true", "network.width = True"),
        ("minutes=nan", "minutes = nan"),
        ("selfplay={random_starts=0.6,replay_starts=0.6}", "more than 1"),
        ("search.sims=0", "at least 1"),
        ("network.width=16", "needs a width of 64"),
        ("selfplay.threads=2", "unknown setting"),
        ("network=3", "network = 3"),
        ("seed", "Write it like"),
    ],
)
def test_bad_settings_are_refused_with_their_name(assignment, message):
    with pytest.raises(InputError, match=message):
        load_config("default", parse_assignments([assignment]))


def test_mangled_configs_give_a_config_or_a_clear_error(tmp_path):
    rng, text, refused = random.Random(0), format_config(load_config()), 0
    for _ in range(200):
        start = rng.randrange(len(text))
        junk = "".join(rng.choices('[]{}=."\n-09e#x', k=rng.randrange(4)))
        (tmp_path / "c.toml").write_text(text[:start] + junk + text[start + rng.randrange(6) :])
        try:
            load_config(tmp_path / "c.toml")
        except InputError as error:
            refused += 1
            assert "c.toml" in str(error)
    assert refused > 100


@pytest.mark.parametrize(
    ("version", "message"), [("4", "version 4.*Upgrade"), ('"1"', "version '1'.*mistyped"), ("0", "mistyped")]
)
def test_only_a_later_version_asks_for_an_upgrade(version, message, tmp_path):
    (tmp_path / "mine.toml").write_text(f"version = {version}")
    with pytest.raises(InputError, match=message):
        load_config(tmp_path / "mine.toml")


def test_naming_one_setting_of_a_section_changes_one_setting():
    plain, changed = (
        flatten(config.model_dump()) for config in (TrainConfig(), TrainConfig(search={"sims": 77}))
    )
    assert changed == plain | {"search.sims": 77}


@pytest.mark.parametrize("given_as", ["file", "override", "TrainConfig"])
@pytest.mark.parametrize(
    ("method", "key", "value", "reason"),
    [
        ({}, "search.considered", 7, "search.algorithm = best-first"),
        ({}, "play.exploration", 7, "play.algorithm = best-first"),
        ({}, "learner.sparsity", 7, "network.architecture = patterns"),
        ({}, "play.discount", 0.7, "training"),
        ({"network.architecture": "mlp"}, "learner.table_rate", 7, "network.architecture = mlp"),
        ({"search.algorithm": "gumbel", "search.sims": 4}, "search.optimism", 7, "search.algorithm = gumbel"),
        (
            {"search.algorithm": "gumbel", "search.sims": 4},
            "selfplay.temperature",
            7,
            "search.algorithm = gumbel",
        ),
        ({"selfplay.bootstrap": False}, "selfplay.capture_credit", 0.7, "selfplay.bootstrap = false"),
        ({"selfplay.weighting": "none"}, "selfplay.hindsight_margin", 0.7, "selfplay.weighting = none"),
    ],
)
def test_a_setting_that_does_not_apply_is_refused_by_name(given_as, method, key, value, reason, tmp_path):
    settings = method | {key: value}
    text = "\n".join(f"{name} = {json.dumps(each)}" for name, each in settings.items())
    (tmp_path / "mine.toml").write_text(text)
    arguments = {
        "file": [tmp_path / "mine.toml"],
        "override": ["default", settings],
        "TrainConfig": [TrainConfig(**tomllib.loads(text))],
    }
    with pytest.raises(InputError, match=f"{key} does not apply with {reason}"):
        load_config(*arguments[given_as])


def test_a_preset_s_own_settings_give_way_when_the_method_is_changed():
    config = load_config("gumbel", {"search.algorithm": "best-first"})
    assert "value_scale" not in tomllib.loads(format_config(config))["search"]
    assert load_config(config) == config
