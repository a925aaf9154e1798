import doctest
import importlib

import pytest
from places import ROOT

SOURCES = [path for top in ROOT.glob("*/__init__.py") for path in top.parent.rglob("*.py")]
PAGES = [ROOT / "README.md", *ROOT.glob("docs/*.md")]
WITH_EXAMPLES = sorted(path.relative_to(ROOT) for path in SOURCES + PAGES if b">>> " in path.read_bytes())


@pytest.mark.parametrize("path", WITH_EXAMPLES, ids=str)
def test_every_example_runs_and_is_right(path):
    if path.suffix == ".md":
        result = doctest.testfile(str(ROOT / path), module_relative=False, encoding="utf-8")
    else:
        name = ".".join(("baghzero", *path.with_suffix("").parts)).removesuffix(".__init__")
        result = doctest.testmod(importlib.import_module(name))
    assert result.failed == 0
    assert result.attempted == (ROOT / path).read_bytes().count(b">>> ")
