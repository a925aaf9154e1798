"""What a run shows in TensorBoard. Every curve is drawn against the iteration."""

import io
import threading
import time
from pathlib import Path

import numpy as np
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.summary.writer.record_writer import RecordWriter
from torch.utils.tensorboard import SummaryWriter
from torch.utils.tensorboard.summary import custom_scalars, hparams

from ...agents.neural import NeuralAgent
from ...env.game import Game
from ...env.render import render_image
from ...support.files import write_atomically
from ..config import TrainConfig
from ..config_file import format_config, settings_of
from .first_page import first_page

_COMPARED = ("grade/full_search", "grade/optimal", "match/score", "match/rating", "loss/policy", "loss/value")
_SETTINGS_FILE = "config.tfevents"  # read first, since its name sorts before `events.*`
_FRAMES, _FRAME_PIXELS, _SAMPLE_PLIES = 8, 240, 120


def _outwait_earlier_events(folder: Path) -> None:
    """TensorBoard reads event files in the order of their names, which tell the time only to the second."""
    while any(folder.glob(f"events.out.tfevents.{int(time.time()):010d}.*")):
        time.sleep(0.05)


class Dashboard:
    def __init__(self, folder: Path, config: TrainConfig, next_iteration: int) -> None:
        self._folder = folder
        self._config = config
        self._thread_hook, threading.excepthook = threading.excepthook, self._report_thread_error
        _outwait_earlier_events(folder)
        # purge_step hides what an interrupted iteration logged, so that no curve doubles back.
        self._writer = SummaryWriter(str(folder.resolve()), purge_step=next_iteration, flush_secs=10)
        self._writer.add_text("config", f"```toml\n{format_config(config)}```", next_iteration)

    def describe_run(self, graded: bool) -> None:
        """Replace HParams and the first page, since TensorBoard keeps the first that it reads."""
        # add_hparams would open a second run, and log a false value for each metric.
        settings = {
            key: str(value) if isinstance(value, tuple) else value
            for key, value in settings_of(self._config).items()
            if value is not None
        }
        experiment, session, _ = hparams(settings, dict.fromkeys(_COMPARED))
        page = custom_scalars(first_page(graded, self._config.evaluation.games > 0))
        records = RecordWriter(content := io.BytesIO())
        for summary in (experiment, session, page):
            event = Event(wall_time=time.time(), step=-1, summary=summary)  # before any purge_step
            records.write(event.SerializeToString())
        write_atomically(self._folder / _SETTINGS_FILE, content.getvalue())

    def add_metrics(self, metrics: dict[str, float], iteration: int) -> None:
        for name, value in metrics.items():
            if name != "iteration":
                self._writer.add_scalar(name if "/" in name else f"totals/{name}", value, iteration)
        self._writer.flush()

    def add_text(self, name: str, lines: list[str], iteration: int) -> None:
        self._writer.add_text(name, "\n\n".join(lines), iteration)

    def add_pictures(self, checkpoint: Path, iteration: int) -> None:
        agent = NeuralAgent(checkpoint, sims=self._config.evaluation.sims)
        games = [Game(rules=agent.rules)]
        if games[0].outcome:
            return
        opening = render_image(games[0], 2 * _FRAME_PIXELS, agent.decide(games, sims=0)[0].policy)
        self._writer.add_image("opening_policy", np.asarray(opening), iteration, dataformats="HWC")
        while not games[-1].outcome and len(games) <= _SAMPLE_PLIES:
            games.append(games[-1].after(agent.decide(games[-1:])[0].move))
        shown = np.linspace(0, len(games) - 1, _FRAMES + 1)[1:].round().astype(int)
        frames = [np.asarray(render_image(games[ply], _FRAME_PIXELS)) for ply in shown]
        sheet = np.vstack([np.hstack(frames[: _FRAMES // 2]), np.hstack(frames[_FRAMES // 2 :])])
        self._writer.add_image("sample_game", sheet, iteration, dataformats="HWC")

    def close(self) -> None:
        try:
            self._writer.close()
        finally:
            threading.excepthook = self._thread_hook

    def _report_thread_error(self, failure: threading.ExceptHookArgs) -> None:
        """The writer's thread passes a full disk on to the run, which reports it without a traceback."""
        in_writer = type(failure.thread).__module__.startswith("tensorboard.")
        if not (in_writer and isinstance(failure.exc_value, OSError)):
            self._thread_hook(failure)
