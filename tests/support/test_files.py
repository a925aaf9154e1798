import random

import pytest

from baghzero.support.errors import InputError
from baghzero.support.files import read_text

WORDS = "José Müller Søren Zoë Ærø Šimon Łukasz बाघचाल राम A1×C1 “good” it’s – … € é C3 1. 🐐".split()  # noqa: SIM905
MARKED = [("\ufeff", encoding) for encoding in ("utf-8", "utf-16-le", "utf-16-be")]
UNMARKED = [("", encoding) for encoding in ("utf-8", "utf-16-le", "utf-16-be", "cp1252")]


@pytest.mark.parametrize(("mark", "encoding"), MARKED + UNMARKED)
def test_text_reads_as_it_was_saved(tmp_path, mark, encoding):
    chance = random.Random(0)
    words = [word for word in WORDS if word.encode(encoding, "ignore").decode(encoding) == word]
    texts = ["", "#", "C3", "é", "A1×C1"]
    for count in [1, 2, 3, 5, 40] * 60:
        # Without a mark, UTF-16 shows only in a first character from Latin-1.
        start = chance.choice(["#", "[", "1.", "é"] if "16" in encoding and not mark else [""])
        texts.append(
            start
            + "".join(word + chance.choice([" ", " \xa0", "\n"]) for word in chance.choices(words, k=count))
        )
    path = tmp_path / "saved.txt"
    for text in texts:
        path.write_bytes((mark + text.replace("\n", chance.choice(["\n", "\r\n", "\r"]))).encode(encoding))
        assert read_text(path) == text


def test_a_stray_byte_spoils_nothing_else(tmp_path):
    (tmp_path / "stray.txt").write_bytes(b"# Jos\xe9 \x81\nC3")
    text = read_text(tmp_path / "stray.txt")
    assert text.startswith("# José ") and text.endswith("\nC3")


@pytest.mark.parametrize("data", [b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", bytes(8), bytes(range(256))[::-1]])
def test_binary_files_are_refused_by_name(tmp_path, data):
    (tmp_path / "picture.png").write_bytes(data)
    with pytest.raises(InputError, match="picture.png"):
        read_text(tmp_path / "picture.png")
