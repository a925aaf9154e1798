"""What a run shows in TensorBoard. Every curve is drawn against the iteration."""

import io
import time
from pathlib import Path

import numpy as np
from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.summary.writer.record_writer import RecordWriter
from torch.utils.tensorboard.summary import custom_scalars, hparams, image, scalar, text

from ...agents.neural import NeuralAgent
from ...env.game import Game
from ...env.render import render_image
from ...support.files import write_atomically
from ..config import TrainConfig
from ..config_file import format_config, settings_of

_COMPARED = ("grade/full_search", "grade/optimal", "match/score", "match/rating", "loss/policy", "loss/value")
_SETTINGS_FILE = "config.tfevents"  # read first, since its name sorts before `events.*`
_FRAMES, _FRAME_PIXELS, _SAMPLE_PLIES = 8, 240, 120
# The Custom Scalars tab. All of a run's lines have one colour, so each side has charts of its own.
_CHARTS = [
    ("Is it still improving?", "Moves per error, with search", "grade/moves_per_error"),
    ("Is it still improving?", "Moves per error, bare policy", "grade/bare_moves_per_error"),
    ("Is it still improving?", "Rating (Elo)", "match/rating"),
    ("The goats", "Goats: moves per error", "grade/moves_per_error_as_goat"),
    ("The goats", "Goats: games lost on the ladder", "ladder/lost_as_goat"),
    ("The goats", "Goats: wins in self-play", "selfplay/goat_wins"),
    ("The tigers", "Tigers: moves per error", "grade/moves_per_error_as_tiger"),
    ("The tigers", "Tigers: games lost on the ladder", "ladder/lost_as_tiger"),
    ("The tigers", "Tigers: wins in self-play", "selfplay/tiger_wins"),
    ("Is anything wrong?", "Entropy of the policy", "loss/policy_entropy"),
    ("Is anything wrong?", "Norm of the gradient", "learner/gradient_norm"),
    ("Is anything wrong?", "Value loss", "loss/value"),
]


class Dashboard:
    """Writes a run's event files. With no thread between, a full disk is an error of the run's own."""

    def __init__(self, folder: Path, config: TrainConfig, next_iteration: int) -> None:
        self._config = config
        self._events = folder / f"events.out.tfevents.{time.time():.6f}"  # files are read in order of name
        # A start hides what an interrupted iteration logged, so that no curve doubles back.
        start = Event(session_log=SessionLog(status=SessionLog.START))
        self._append(next_iteration, Event(file_version="brain.Event:2"), start)
        self.add_text("config", [f"```toml\n{format_config(config)}```"], next_iteration)

    def describe_run(self, graded: bool) -> None:
        """Replace HParams and the Custom Scalars tab, since TensorBoard keeps the first that it reads."""
        settings = {
            key: str(value) if isinstance(value, tuple) else value
            for key, value in settings_of(self._config).items()
            if value is not None
        }
        experiment, session, _ = hparams(settings, dict.fromkeys(_COMPARED))
        rated, plays = self._config.evaluation.games > 0, not self._config.learner.data
        is_logged = {"grade": graded, "match": rated, "ladder": rated, "selfplay": plays}
        page: dict[str, dict[str, tuple[str, list[str]]]] = {}
        for row, title, name in _CHARTS:
            if is_logged.get(name.partition("/")[0], True):
                page.setdefault(row, {})[title] = _chart(name)
        events = [Event(summary=summary) for summary in (experiment, session, custom_scalars(page))]
        write_atomically(self._events.with_name(_SETTINGS_FILE), _records(-1, *events))  # before any start

    def add_metrics(self, metrics: dict[str, float], iteration: int) -> None:
        curves = {_tag(name, metrics): value for name, value in metrics.items() if name != "iteration"}
        self._append(iteration, *(Event(summary=scalar(tag, value)) for tag, value in curves.items()))

    def add_text(self, name: str, lines: list[str], iteration: int) -> None:
        self._append(iteration, Event(summary=text(name, "\n\n".join(lines))))

    def add_pictures(self, checkpoint: Path, iteration: int) -> None:
        agent = NeuralAgent(checkpoint, sims=self._config.evaluation.sims)
        games = [Game(rules=agent.rules)]
        if games[0].outcome:
            return
        opening = render_image(games[0], 2 * _FRAME_PIXELS, agent.decide(games, sims=0)[0].policy)
        while not games[-1].outcome and len(games) <= _SAMPLE_PLIES:
            games.append(games[-1].after(agent.decide(games[-1:])[0].move))
        shown = np.linspace(0, len(games) - 1, _FRAMES + 1)[1:].round().astype(int)
        frames = [np.asarray(render_image(games[ply], _FRAME_PIXELS)) for ply in shown]
        sheet = np.vstack([np.hstack(frames[: _FRAMES // 2]), np.hstack(frames[_FRAMES // 2 :])])
        for name, picture in {"opening_policy": np.asarray(opening), "sample_game": sheet}.items():
            self._append(iteration, Event(summary=image(name, picture, dataformats="HWC")))

    def _append(self, iteration: int, *events: Event) -> None:
        with open(self._events, "ab") as file:
            file.write(_records(iteration, *events))


def _records(step: int, *events: Event) -> bytes:
    writer = RecordWriter(content := io.BytesIO())
    for event in events:
        event.wall_time, event.step = time.time(), step
        writer.write(event.SerializeToString())
    return content.getvalue()


def _tag(name: str, metrics: dict[str, float]) -> str:
    """A metric's name in TensorBoard, whose first part is its group. Bounds have a group of their own."""
    if name.endswith(("_low", "_high")) and name.rpartition("_")[0] in metrics:
        return f"intervals/{name}"
    return name if "/" in name else f"totals/{name}"


def _chart(name: str) -> tuple[str, list[str]]:
    if name.endswith("per_error"):
        return "Margin", [name, f"intervals/{name}_low", f"intervals/{name}_high"]
    return "Multiline", [f"^{name}$"]
