from dataclasses import replace

import numpy as np
import pytest
from tiny_runs import tiny_context

from baghzero.env import Game, InputError, Position
from baghzero.training import Samples, default_starts
from baghzero.training.selfplay.starts import checked_starts, restart_rows, rows_by_stage

DRAWS = 20_000


def samples_at(positions, values):
    return Samples.of(np.array(positions), np.array(values), np.zeros(len(values)), np.zeros(0), np.zeros(0))


def shares_of(rows, sliding_starts):
    """How often each (goats in hand, captures, value) is restarted from."""
    samples = samples_at(
        [(0, 0, in_hand, captured, 0) for in_hand, captured, _ in rows], [row[2] for row in rows]
    )
    drawn = restart_rows(samples, DRAWS, tiny_context({"selfplay.sliding_starts": sliding_starts}))
    return np.bincount(drawn, minlength=len(rows)) / DRAWS


@pytest.mark.parametrize(
    ("rows", "sliding_starts", "expected"),
    [
        ([(0, 0, 0.5), (5, 0, 0.5), (9, 0, 0.5)], 0.3, [0.3, 0.35, 0.35]),
        # Each is taken with a chance of 0.2, 0.6, 1 and 0.
        ([(0, 0, 0), (0, 0, -0.2), (0, 0, 0.7), (0, 0, -0.9)], 1, [1 / 9, 3 / 9, 5 / 9, 0]),
        # The limit is 0 to 4 captures. Three fit under two of those five, and then half the time.
        ([(0, 0, 0.5), (0, 3, 0.5)], 1, [0.8, 0.2]),
        ([(5, 0, 1), (5, 0, -1)], 1, [0.5, 0.5]),
    ],
    ids=["phase", "undecided", "captures", "none fits"],
)
def test_the_choice_of_restart_positions(rows, sliding_starts, expected):
    assert shares_of(rows, sliding_starts) == pytest.approx(expected, abs=0.015)


def test_restarts_by_surprise_are_in_proportion_to_it_and_pass_over_decided_positions():
    samples = samples_at([(0, 0, 0, 0, 0)] * 4, [0.5, 0, 0.5, 0.9])
    samples = replace(samples, surprise=np.array([0.01, 0.04, 0, 0.3]))
    context = tiny_context({"selfplay": {"sliding_starts": 1, "restart_by": "surprise"}})
    shares = np.bincount(restart_rows(samples, DRAWS, context), minlength=4) / DRAWS
    assert shares == pytest.approx([0.2, 0.8, 0, 0], abs=0.015)


@pytest.mark.parametrize(
    ("groups", "expected"),
    [
        # A rare stage gets as many as a common one, and sliding gets its quarter.
        ([(9, 3, 0.4, 0, 300), (9, 0, 0.4, 0, 3000), (0, 0, 0.4, 0, 900)], [0.375, 0.375, 0.25]),
        # Five and eight in hand are one stage, which is shared by surprise. Nine is the next.
        ([(5, 1, 0.1, 0, 300), (8, 1, 0.4, 0, 300), (9, 1, 0.4, 0, 300)], [0.1, 0.4, 0.5]),
        ([(9, 1, 0.4, 0.9, 300), (5, 1, 0.4, 0, 300)], [0, 1]),
        ([(9, 3, 0.4, 0, 1), (9, 0, 0.4, 0, 300)], [0.005, 0.995]),
        ([(0, 4, 0, 1, 2)], [1]),
    ],
)
def test_restarts_by_stage_are_even_over_the_stages_that_have_enough_open_samples(groups, expected):
    in_hand, captured, surprise, value, sizes = np.array(groups).T
    group = np.repeat(np.arange(len(groups)), sizes.astype(int))
    samples = samples_at([(0, 0, in_hand[g], captured[g], 0) for g in group], value[group])
    samples = replace(samples, surprise=surprise[group])
    drawn = rows_by_stage(samples, DRAWS, tiny_context({"selfplay.sliding_starts": 0.25}))
    assert np.bincount(group[drawn], minlength=len(groups)) / DRAWS == pytest.approx(expected, abs=0.015)


def test_games_restart_scatter_or_begin_in_the_shares_that_are_set():
    context = tiny_context({"selfplay": {"replay_starts": 0.5, "random_starts": 0.2, "random_moves": 0}})
    earlier = Game(moves=["C3"]).position
    starts = checked_starts(default_starts(samples_at([earlier], [0.5]), DRAWS, context), context.rules)
    shares = [(starts == position).all(axis=1).mean() for position in (earlier, Game().position)]
    assert shares == pytest.approx([0.5, 0.3], abs=0.015)


def test_uncapture_gives_goats_back_and_leaves_the_board():
    settings = {"replay_starts": 1, "random_starts": 0, "random_moves": 0, "uncapture": 0.5}
    context = tiny_context({"selfplay": settings})
    earlier = Game("TGXXT/XXXXX/XXXXX/XXXXX/TXXXT g @17 c2").position
    starts = checked_starts(default_starts(samples_at([earlier], [0.5]), DRAWS, context), context.rules)
    assert (starts[:, [0, 1, 4]] == [earlier.tigers, earlier.goats, earlier.turn]).all()
    # Up to 1 to 5 goats go back, so both do four times in five.
    assert np.bincount(starts[:, 3]) / DRAWS == pytest.approx([0.4, 0.1, 0.5], abs=0.015)


def test_up_to_so_many_random_moves_are_made_first():
    context = tiny_context({"selfplay": {"random_starts": 0, "random_moves": 3}})
    starts = checked_starts(default_starts(Samples.empty(), DRAWS, context), context.rules)
    plies = 2 * (20 - starts[:, 2]) - starts[:, 4]
    assert np.bincount(plies) / DRAWS == pytest.approx([0.25] * 4, abs=0.015)


@pytest.mark.parametrize("form", ["positions", "openings"])
def test_every_game_starts_from_the_file_of_start_positions(form, tmp_path):
    lines = [["C3"], ["C1", "A1B1"]]
    games = [Game(moves=moves) for moves in lines]
    text = "\n".join(map(str, games)) if form == "positions" else "\n\n".join(map(" ".join, lines))
    (path := tmp_path / "starts.txt").write_text(text)
    context = tiny_context({"selfplay": {"start_positions": str(path), "random_moves": 3}})
    starts = default_starts(samples_at([Game().position], [0.5]), 50, context)
    assert set(map(Position._make, starts.tolist())) == {game.position for game in games}


@pytest.mark.parametrize(
    "given",
    [None, [], [[0.5] * 5], [[0, 0, 20, 0, 0]], [Game().position._replace(in_hand=15, captured=5)]],
)
def test_starts_from_which_no_game_can_begin_are_refused(given):
    with pytest.raises(InputError, match="The part `starts`"):
        checked_starts(given, Game().rules)
