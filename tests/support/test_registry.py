import math
import sys

import cloudpickle
import pytest

from baghzero.support.errors import InputError
from baghzero.support.registry import Registry, import_object


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """A current folder that Python does not search, with the modules `my_ideas` and `my_typo`."""
    (tmp_path / "my_ideas.py").write_text("class Starts:\n    count = 7\n")
    (tmp_path / "my_typo.py").write_text("def (")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [path for path in sys.path if path])
    yield tmp_path
    for name in cloudpickle.list_registry_pickle_by_value():
        cloudpickle.unregister_pickle_by_value(sys.modules.pop(name))


def test_an_object_is_found_in_the_current_folder_or_an_installed_module():
    assert import_object("my_ideas:Starts.count") == 7
    assert import_object(" math : tau ") == math.tau
    assert cloudpickle.list_registry_pickle_by_value() == {"my_ideas"}


@pytest.mark.parametrize(
    ("reference", "message"),
    [
        ("my_ideas", "Write module:name"),
        (":Starts", "Write module:name"),
        ("my_ideas.py:Starts", "without .py"),
        ("my_absent:Starts", "No module named 'my_absent'"),
        (".my_ideas:Starts", "Cannot import"),
        ("my_typo:Starts", "my_typo.py, line 1"),
        ("my_ideas:starts", "Did you mean 'Starts'"),
    ],
)
def test_a_reference_to_nothing_names_the_cause(reference, message):
    with pytest.raises(InputError, match=message):
        import_object(reference)


def test_a_plugin_in_the_current_folder_registers_its_parts(folder, monkeypatch):
    colours = Registry("colour", {"red": 1})
    monkeypatch.setattr(math, "colours", colours, raising=False)
    (folder / "my_plugin.py").write_text("import math\nmath.colours.add('blue', 2)")
    monkeypatch.setenv("BAGHZERO_PLUGINS", "my_plugin")
    assert colours["blue"] == 2
    with pytest.raises(InputError, match="Did you mean 'blue'"):
        colours["blu"]
