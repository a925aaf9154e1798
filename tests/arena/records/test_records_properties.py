"""Seeded games round-trip every notation, and mangled text is refused or read as it stands."""

import random
import re
import textwrap
from dataclasses import replace

import pytest
from places import DATA, ROOT

from baghzero.arena.records import NOTATIONS, GameRecord, format_games, parse_games
from baghzero.env import Game, InputError, Rules, load_rules

ANY_BOARD = ("pgn", "obx", "moves")
RULES = [
    "standard",
    "no-repeat",
    "capture-all",
    "aadu-puli:captures_to_win=8",
    "standard:repetition=allowed,move_limit=70",
    str(ROOT / "examples" / "three-tigers.toml"),
]


def random_game(rng, rules, plies, set_up=False):
    """Half the games avoid captures, so that they reach the sliding phase and its endings."""
    game, peaceful = Game(rules=rules), rng.random() < 0.5
    while game.ply < plies and not game.outcome:
        moves = game.legal_moves()
        game.play(rng.choice([move for move in moves if move.over is None and peaceful] or moves))
    cut = rng.randrange(game.ply) if set_up else 0
    return Game(game.positions[cut], rules=rules, moves=game.moves[cut:])


def plays(records):
    return [(record.game.positions[0], record.game.moves) for record in records]


@pytest.mark.parametrize("notation", NOTATIONS)
def test_round_trip(notation):
    rng = random.Random(notation)
    for rules in map(load_rules, RULES):
        if rules.board != Rules().board and notation not in ANY_BOARD:
            continue
        records = [
            GameRecord(random_game(rng, rules, rng.choice([1, 9, 44, 150]), notation in ANY_BOARD and i % 2))
            for i in range(12)
        ]
        for record in records[::3]:
            if not record.game.outcome:
                record.headers.update(
                    Result=rng.choice(["goat", "tiger", "draw"]), Reason="forfeit: it raised"
                )
        text = format_games(records, notation)
        # Only `--from moves` says that an unfinished game ends with its line.
        for source in [notation] if notation == "moves" else [notation, None]:
            read = parse_games(text, source, None if notation == "pgn" else rules)
            assert plays(read) == plays(records)
            assert [record.game.rules for record in read] == [rules] * len(records)
            assert format_games(read, notation) == text
            if notation in ("pgn", "baghchal"):
                assert [record.result for record in read] == [record.result for record in records]


def test_own_board_with_wide_rows_round_trips():
    """Its points include M1 and X1, which look like OBX's move prefix and a capture mark."""
    places = tuple((point / 25, 0.5) for point in range(26))
    shape = {"rows": (26,), "lines": (tuple(range(26)),), "tiger_starts": (12, 22), "coordinates": places}
    rules = Rules(replace(Rules().board, name="line", **shape))
    records = [GameRecord(random_game(random.Random(seed), rules, 60, seed % 2)) for seed in range(10)]
    for notation in ANY_BOARD:
        assert plays(parse_games(format_games(records, notation), notation, rules)) == plays(records)


@pytest.mark.parametrize("notation", NOTATIONS)
def test_layout_and_case_change_nothing(notation):
    rng = random.Random(notation)
    records = [GameRecord(random_game(rng, Rules(), 400)) for _ in range(4)]
    text = format_games(records, notation)
    for width in (23, 40, 72):
        wrapped = "\n".join(textwrap.fill(line, width, break_long_words=False) for line in text.split("\n"))
        for variant in (
            wrapped,
            wrapped.lower().replace("\n", " \r\n\r\n"),
            "Club night\n\n" + wrapped.upper(),
        ):
            assert plays(parse_games(variant)) == plays(records)


def mangle(rng, text):
    at, lines, words = rng.randrange(len(text)), text.split("\n"), re.split(r"(?<=[ \n-])", text)
    junk = rng.choice([*'ABCEGTXMxmc0123456789 \n\t-.#*/@()[]{}";\\é½٣\0', "1. ", "1-0", "XX", "note"])
    pieces, glue = rng.choice([(lines, "\n"), (words, "")])
    piece = rng.randrange(len(pieces))
    return rng.choice(
        [
            text[:at] + junk + text[at:],
            text[:at] + junk + text[at + 1 :],
            text[:at] + text[at + 1 :],
            text[:at] + text[at + rng.randrange(30) :],
            text[:at],
            glue.join(pieces[:piece] + pieces[piece + 1 :]),
            glue.join(pieces[: piece + 1] + pieces[piece:]),
        ]
    )


def written_moves(text, notation):
    """The moves that a person would see in the text, found without the parser."""
    text = re.sub(r"(?m)^\s*(;|#(?!\s*(1-0|0-1|1/2))).*", "", text.upper())
    if notation == "baghchal":
        words = re.findall(r"[GB]X?(\d+)", text)
        return [re.sub(r"(\d)(\d)", lambda p: chr(64 + int(p[2])) + p[1], word) for word in words]
    if notation == "libbaghchal":
        words = re.findall(r"(?:XX|[A-E]\d)[A-E]\d", text.replace("\n", ""))
        return [word.removeprefix("XX").translate(str.maketrans("1245", "5421")) for word in words]
    return [re.sub("[-X]", "", word) for word in re.findall(r"[A-E]\d(?:X?[A-E]\d|-[A-E]\d\b)?", text)]


def changed_lines(text, mangled):
    return "\n".join(sorted(set(text.split("\n")) ^ set(mangled.split("\n"))))


def check_mangling(notation, seed, count):
    """How many of `count` mangled texts were refused."""
    rng, refused = random.Random(seed), 0
    for trial in range(count):
        if trial % 20 == 0:
            rules = load_rules(rng.choice(RULES)) if notation == "pgn" else Rules()
            set_up = notation in ("pgn", "obx") and rng.random() < 0.5
            original = random_game(rng, rules, rng.choice([12, 60]), set_up)
            text = format_games([GameRecord(original, {"Goat": "random"})], notation)
        mangled = mangle(rng, text)
        try:
            games = [record.game for record in parse_games(mangled)]
        except InputError as error:
            assert "\n" not in str(error)
            refused += 1
            continue
        moves = [move.name for game in games for move in game.moves]
        if notation == "pgn":  # it names its end, so it must be the very same game
            assert games[0].positions == original.positions, mangled
            assert len(games) <= max(1, mangled.count("\n1. ")), mangled  # a doubled line may be a whole game
            assert games[0].rules == rules or re.search("Rules|Board", changed_lines(text, mangled)), mangled
        elif notation == "obx":  # a first or last line may be gone, but nothing between them
            assert len(games) == 1, changed_lines(text, mangled)
            (game,) = games
            whole = "".join(map(repr, original.positions))
            assert "".join(map(repr, game.positions)) in whole, mangled
            assert game.ply + 1 >= len(set(re.findall(r"(?m)^[TGX/]{29} ", mangled))), mangled
        else:  # a changed move can be another legal one: then that is what the text says
            assert moves == written_moves(mangled, notation), mangled
    return refused


@pytest.mark.parametrize("notation", NOTATIONS)
def test_mangled_text_is_refused_or_read_as_it_stands(notation):
    assert 200 < check_mangling(notation, seed=1, count=600) < 600


def test_noise_never_gives_a_traceback():
    rng = random.Random(2)
    words = (DATA / "records-v1.pgn").read_text(encoding="utf-8").split("\n")
    words += format_games(parse_games("B1 A1C1 C3"), "obx").split("\n")
    words += [
        "C3",
        "A1B1",
        "G33",
        "Bx1113",
        "XXC3",
        "1.",
        "2...",
        "#",
        "# 1-0",
        "*",
        "B3B/5/5/5/B3B G 0",
        "-",
    ]
    read = 0
    for _ in range(3000):
        text = "".join(rng.choice(words) + rng.choice(["", " ", "\n"]) for _ in range(rng.randint(1, 6)))
        try:
            records = parse_games(text, rng.choice([None, None, *NOTATIONS]))
        except InputError:
            continue
        assert plays(parse_games(format_games(records))) == plays(records), text
        read += 1
    assert read > 100
