"""Starting and resuming a run. Everything that can be refused is refused before the folder is touched."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import psutil

from ..agents.checkpoint import Checkpoint, load_checkpoint, save_checkpoint
from ..agents.devices import resolve_device
from ..agents.search import most_moves
from ..agents.spec import checkpoint_of, load_agent, parse_spec
from ..agents.tree import EDGE
from ..agents.workers import InlineExecutor, core_count, open_executor
from ..env.errors import InputError
from ..env.game import Game
from ..env.rules import Rules
from ..env.rules_spec import load_rules
from .config import TrainConfig
from .config_file import flatten, load_config
from .run_folder import Ledger, RunFolder
from .samples import Samples
from .terminal import Terminal

if TYPE_CHECKING:
    from .trainer import Trainer


def train(
    config: TrainConfig | str | Path | None = None,
    *,
    overrides: Mapping[str, Any] | None = None,
    run_dir: str | Path | None = None,
    resume: bool = False,
    init_from: str | Path | None = None,
    scheduler: str | None = None,
    quiet: bool = False,
) -> Path:
    """Train, and return the run's folder. The arguments are those of `baghzero train`.

    `config` is a preset, a TOML file or a `TrainConfig`; by default it is the `default` preset, or a resumed
    run's own config. `overrides` has dotted keys, as in {"minutes": 2, "network.width": 256}. Workers are
    spawned, so a script must call this under `if __name__ == "__main__":`.
    """
    folder = None if run_dir is None else RunFolder(run_dir)
    initial = None
    if resume:
        folder = folder or RunFolder.latest()
        settings = _resumed_config(folder, config, overrides)
    else:
        settings = load_config("default" if config is None else config, overrides)
        if init_from is not None:
            if (source := parse_spec(str(init_from))).kind not in ("checkpoint", "pretrained"):
                raise InputError(f"{init_from} is not a checkpoint. Give --init-from a file or a run folder.")
            initial = load_checkpoint(checkpoint_of(source))
            settings = _following(initial, settings, overrides or {})
    rules = load_rules(settings.rules)
    if initial:
        _require_same_game(initial, rules, init_from)

    with ExitStack() as stack:
        executor = stack.enter_context(open_executor(settings.workers, scheduler))
        if settings.selfplay.shards is None:
            settings = load_config(
                settings, {"selfplay.shards": settings.workers or max(1, executor.workers)}
            )
        device = _check(settings, rules)
        threads = settings.selfplay.threads or (
            1 if device == "cpu" else max(1, core_count() // (settings.workers or core_count()))
        )
        here = load_config(settings, {"device": device, "selfplay.threads": threads})  # not stored: runs move
        folder = folder or RunFolder.new(Path(config).stem if isinstance(config, str | Path) else "default")
        stack.enter_context(folder.claimed(resume))
        terminal = stack.enter_context(closing(Terminal(quiet)))
        saved = folder.last_state(terminal.say) if resume else None
        ledger, state = saved or (Ledger(_fixed_settings(settings, rules)), None)
        _require_unchanged(ledger.fixed, _fixed_settings(settings, rules), folder)
        folder.prepare(settings, initial)
        terminal.say(f"Run folder: {folder.path}. Watch it with: tensorboard --logdir {folder.path}")

        from .dashboard import Dashboard
        from .loop import progress_of, run_loop

        stack.enter_context(_torch_settings())
        trainer = _restore(here, rules, folder, ledger, state, terminal)
        if progress_of(settings, ledger) == 1:
            terminal.say("This run is finished. Give a larger --minutes or --iterations to extend it.")
            _save_last_checkpoint(trainer, folder)
            return folder.path
        dashboard = stack.enter_context(closing(Dashboard(folder.path, settings, ledger.iteration + 1)))
        try:
            run_loop(trainer, ledger, folder, executor, dashboard, terminal)
        except (KeyboardInterrupt, OSError, FloatingPointError) as stop:
            with suppress(OSError, InputError):
                _save_last_checkpoint(trainer, folder)
            terminal.say(f"Stopped. Carry on with: baghzero train --resume --run-dir {folder.path}")
            if isinstance(stop, FloatingPointError):
                raise InputError(
                    f"Learning diverged: {stop}. Resume with a lower learner.learning_rate."
                ) from stop
            raise
    return folder.path


def _resumed_config(
    folder: RunFolder, config: TrainConfig | str | Path | None, overrides: Mapping[str, Any] | None
) -> TrainConfig:
    if not folder.config.is_file():
        raise InputError(f"There is no run to resume in {folder.path}. Leave out --resume to start one.")
    stored = load_config(folder.config)
    settings = load_config(stored if config is None else config, overrides)
    inherited = {"selfplay.shards": settings.selfplay.shards or stored.selfplay.shards}
    if folder.initial_weights.exists():
        settings = _following(load_checkpoint(folder.initial_weights), settings, overrides or {})
    return load_config(settings, inherited)


def _following(initial: Checkpoint, settings: TrainConfig, overrides: Mapping[str, Any]) -> TrainConfig:
    """`settings` with the network of `initial`, and with its rules unless others were chosen."""
    network = flatten(initial.info.network.model_dump(), "network.")
    for key, value in flatten(overrides).items():
        if network.get(key, value) != value:
            raise InputError(
                f"The checkpoint has {key} = {network[key]}, not {value}. Leave that setting out."
            )
    if settings.rules == "standard" and "rules" not in overrides and initial.info.rules.name != "custom":
        network["rules"] = initial.info.rules.name
    return load_config(settings, network)


def _require_same_game(initial: Checkpoint, rules: Rules, name: object) -> None:
    if not rules.same_game(initial.info.rules):
        raise InputError(
            f"{name} was trained for other rules ({initial.info.rules.name}) than these ({rules.name}). "
            "Give --rules as it was given to that run."
        )


def _check(settings: TrainConfig, rules: Rules) -> str:
    """Refuse what cannot run here. Returns the device."""
    if Game(rules=rules).outcome:
        raise InputError("Under these rules the game is over before it starts, so there is nothing to learn.")
    selfplay, sample_bytes = settings.selfplay, sum(array.nbytes for array in Samples.allocate(1))
    per_game = most_moves(rules) * (settings.search.sims * EDGE.itemsize + 40 * selfplay.max_plies)
    needs = {
        "learner.buffer": settings.learner.buffer * sample_bytes,
        "selfplay.games, search.sims or selfplay.max_plies": selfplay.games
        * (selfplay.threads or 1)
        * per_game,
        "learner.batch_size": settings.learner.batch_size
        * settings.network.width
        * (settings.network.blocks + 1)
        * 32,
    }
    for name, needed in needs.items():
        if needed > psutil.virtual_memory().total:
            raise InputError(f"This needs {needed / 1e9:,.0f} GB, more memory than there is. Lower {name}.")
    if settings.evaluation.games:
        load_agent(settings.evaluation.opponent, rules)
    if settings.network != TrainConfig().network:
        from ..agents.network import build_network

        build_network(rules, settings.network)
    return resolve_device(settings.device)


def _fixed_settings(settings: TrainConfig, rules: Rules) -> dict[str, Any]:
    """What the stored weights and samples depend on, in a form that survives JSON."""
    return {
        "rules": repr((rules.board.lines, rules.start, rules.captures_to_win, rules.repetition)),
        "seed": settings.seed,
        "learner.share_weights": settings.learner.share_weights,
        "search.discount": settings.search.discount,
        **flatten(settings.network.model_dump(), "network."),
    }


def _require_unchanged(stored: dict[str, Any], wanted: dict[str, Any], folder: RunFolder) -> None:
    for key, value in stored.items():
        if wanted[key] != value:
            change = "" if key == "rules" else f" from {value} to {wanted[key]}"
            raise InputError(f"A resumed run cannot change {key}{change}. Leave it as {folder.path} had it.")


@contextmanager
def _torch_settings() -> Iterator[None]:
    """The workers need most of the cores, and arithmetic on denormal numbers is very slow."""
    import torch

    threads = torch.get_num_threads()
    torch.set_num_threads(max(1, core_count() // 3))
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_num_threads(threads)
        torch.set_flush_denormal(False)


def _restore(
    settings: TrainConfig,
    rules: Rules,
    folder: RunFolder,
    ledger: Ledger,
    state: dict[str, np.ndarray] | None,
    terminal: Terminal,
) -> "Trainer":
    from .trainer import Trainer

    terminal.say("Loading the compiled search. The first time, compiling it takes up to a minute.")
    tiny = load_config(
        settings, {"selfplay": {"games": 1, "threads": 1, "shards": 1, "lag": 0, "max_plies": 1}}
    )
    Trainer(load_config(tiny, {"learner": {"batch_size": 2, "buffer": 1}}), rules).step(InlineExecutor(), 0)
    if settings.evaluation.games and parse_spec(settings.evaluation.opponent).kind == "minimax":
        load_agent("minimax:depth=1").decide([Game(rules=rules)])

    initial = load_checkpoint(folder.initial_weights).weights if folder.initial_weights.exists() else None
    trainer = Trainer(settings, rules, initial)
    folder.roll_back(ledger, terminal.say)
    if state is not None:
        trainer.restore(state, ledger.iteration)
        folder.fill(trainer.replay, ledger.samples, terminal.say)
        folder.tidy(ledger, settings)
        terminal.say(f"Resuming after iteration {ledger.iteration}.")
    return trainer


def _save_last_checkpoint(trainer: "Trainer", folder: RunFolder) -> None:
    """Make the last finished iteration playable. The trainer itself may be halfway through the next."""
    if saved := folder.last_state(lambda _: None):
        ledger, state = saved
        if not (path := folder.checkpoint_path(ledger.iteration)).exists():
            trainer.restore(state, ledger.iteration)
            save_checkpoint(path, trainer.checkpoint())
