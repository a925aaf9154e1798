"""What a run shows in the terminal, on standard error."""

from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

_HEADLINES = {
    "grade/optimal": "optimal {:.1%}",
    "grade/bare_policy": "bare policy {:.1%}",
    "match/score": "match score {:.0%}",
    "match/rating": "rating {:+.0f}",
    "loss/policy": "policy loss {:.3f}",
    "loss/value": "value loss {:.3f}",
}


def _clock(seconds: float) -> str:
    return str(timedelta(seconds=round(seconds)))


def _figures(metrics: dict[str, float]) -> str:
    return ", ".join(form.format(metrics[name]) for name, form in _HEADLINES.items() if name in metrics)


class ProgressDisplay:
    """A live bar where there is a terminal, and a line for each checkpoint everywhere."""

    def __init__(self, quiet: bool) -> None:
        console = Console(
            stderr=True, quiet=quiet, markup=False, highlight=False, emoji=False, soft_wrap=True
        )
        self._bar = Progress(
            BarColumn(),
            TaskProgressColumn(),
            TextColumn("{task.description}"),
            console=console,
            transient=True,
            refresh_per_second=2,
            disable=not console.is_terminal,
        )
        self._task = self._bar.add_task("starting", total=1)
        self._bar.start()

    def say(self, text: str) -> None:
        self._bar.console.print(text)

    def show_start(self, metrics: dict[str, float]) -> None:
        self.say(f"Before training: {_figures(metrics)}")

    def show(self, metrics: dict[str, float], progress: float, checkpointed: bool) -> None:
        left = f"{_clock(metrics['seconds'] * (1 - progress) / progress)} left"
        rate = metrics["samples"] / metrics["seconds"]
        status = f"{left}, iteration {metrics['iteration']}, {rate:,.0f} samples/s"
        self._bar.update(self._task, completed=progress, description=status)
        if checkpointed:
            spent = _clock(metrics["seconds"])
            self.say(f"{spent} ({left})  iteration {metrics['iteration']}: {_figures(metrics)}")
        if (optimal := metrics.get("grade/full_search")) is not None:
            self.say(f"Optimal on {optimal:.1%} of the default suite, with the full search.")

    def close(self) -> None:
        self._bar.stop()
