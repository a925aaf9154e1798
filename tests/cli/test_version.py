from places import ROOT

from baghzero import __version__


def test_the_command_and_the_citation_give_the_packages_version(cli):
    assert cli("--version").out == f"baghzero {__version__}\n"
    assert f"version: {__version__}" in (ROOT / "CITATION.cff").read_text().splitlines()
