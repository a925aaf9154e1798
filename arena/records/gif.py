"""A game as an animated GIF."""

import io

from ...env.game import Game, stages
from ...env.render import render_image
from ...support.errors import InputError

MAX_PIXELS = 1 << 30  # Pillow holds every frame, at a byte a pixel, until it writes the file
LAST_FRAME_MS = 3000


def render_gif(game: Game, size: int = 480, move_ms: int = 700) -> bytes:
    """A frame for each position, looping, with a pause on the last."""
    if (game.ply + 1) * size * size > MAX_PIXELS:
        raise InputError(f"{game.ply} plies at {size} pixels need over 1 GiB. Choose a smaller size.")
    frames = (render_image(stage, size) for stage in stages(game))
    file = io.BytesIO()
    durations = [move_ms] * game.ply + [max(move_ms, LAST_FRAME_MS)]
    next(frames).save(file, "GIF", save_all=True, append_images=frames, duration=durations, loop=0)
    return file.getvalue()
