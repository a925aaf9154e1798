import platform

import pytest

from baghzero.support.platforms import obstacle


@pytest.mark.parametrize(
    ("python", "system", "machine", "release", "named"),
    [
        ("3.11.0", "Linux", "aarch64", "2.28", None),
        ("3.14.1", "Darwin", "arm64", "26.1", None),
        ("3.12.9", "Windows", "AMD64", "", None),
        ("3.9.18", "Linux", "x86_64", "2.36", "3.9.18"),
        ("3.15.0rc1", "Linux", "x86_64", "2.36", "3.15"),
        ("3.12.9", "Linux", "x86_64", "2.17", "2.17"),
        ("3.12.9", "Linux", "x86_64", "", "C library"),
        ("3.12.9", "Darwin", "x86_64", "14.5", "x86_64"),
        ("3.12.9", "Darwin", "arm64", "13.6", "13.6"),
        ("3.12.9", "Windows", "ARM64", "", "ARM64"),
    ],
)
def test_a_platform_without_wheels_is_named(python, system, machine, release, named, monkeypatch):
    monkeypatch.setattr(platform, "python_version", lambda: python)
    monkeypatch.setattr(platform, "system", lambda: system)
    monkeypatch.setattr(platform, "machine", lambda: machine)
    monkeypatch.setattr(platform, "libc_ver", lambda: ("glibc" if release else "", release))
    monkeypatch.setattr(platform, "mac_ver", lambda: (release, (), machine))
    assert named in obstacle() if named else not obstacle()
