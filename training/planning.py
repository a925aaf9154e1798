"""From a user's arguments to what a run will do. Whatever can be refused without a folder is refused here."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..agents.checkpoint import Checkpoint, load_checkpoint
from ..agents.inference.devices import resolve_device
from ..agents.search.batched import most_moves
from ..agents.search.tree import EDGE
from ..agents.spec import checkpoint_of, load_agent, parse_spec
from ..env.game import Game
from ..env.rules import Rules
from ..env.rules_spec import load_rules
from ..support.errors import InputError
from ..support.machine import core_count, memory_limit
from .config import TrainConfig
from .config_file import flatten, is_preset, load_config, named_settings
from .run_folder import RunFolder
from .selfplay.samples import Samples

Source = TrainConfig | str | Path
_LONGEST_OPENING = 12


@dataclass(frozen=True)
class Plan:
    config: TrainConfig
    rules: Rules
    initial: Checkpoint | None = None
    notes: tuple[str, ...] = ()

    @property
    def fixed(self) -> dict[str, Any]:
        """What the stored weights and samples depend on, in a form that survives JSON."""
        rules, settings = self.rules, flatten(self.config.model_dump())
        board = rules.board
        game = (board.lines, board.tiger_starts, board.goats, rules.captures_to_win, rules.repetition)
        keys = ("seed", "learner.share_weights", "search.discount", "network.")
        return {"rules": repr(game)} | {key: value for key, value in settings.items() if key.startswith(keys)}


def plan_new(source: Source, overrides: Mapping[str, Any], init_from: str | Path | None) -> Plan:
    config = load_config(source, overrides)
    if init_from is None:
        return Plan(config, load_rules(config.rules))
    if (spec := parse_spec(str(init_from))).kind not in ("checkpoint", "pretrained"):
        raise InputError(f"{init_from} is not a checkpoint. Give --init-from a file or a run folder.")
    chosen = load_rules(config.rules) if config.rules != "standard" or "rules" in overrides else None
    initial = load_checkpoint(checkpoint_of(spec), chosen)
    followed = flatten(initial.info.network.model_dump(), "network.")
    for key, value in flatten(overrides).items():
        if followed.get(key, value) != value:
            raise InputError(f"{init_from} has {key} = {followed[key]}, not {value}. Leave that setting out.")
    if chosen is None:
        followed["rules"] = initial.info.rules.name

    from .learning.symmetry import is_symmetric

    if not is_symmetric(initial):  # sharing would overwrite most of its weights
        followed["learner.share_weights"] = False
    return Plan(load_config(config, followed), chosen or initial.info.rules, initial)


def plan_resumed(folder: RunFolder, source: Source | None, overrides: Mapping[str, Any]) -> Plan:
    if not folder.config.is_file():
        raise InputError(f"There is no run to resume in {folder.path}. Leave out --resume to start one.")
    stored = load_config(folder.config)
    named = {} if source is None else named_settings(source)
    if source is not None and is_preset(source):  # repeating the command must not undo the run's own changes
        same_rules = named.get("rules") == stored.rules.partition(":")[0]
        named = {key: value for key, value in named.items() if key == "rules" and not same_rules}
    if named.get("selfplay.shards") is None:
        named.pop("selfplay.shards", None)
    config = load_config(load_config(stored, named), overrides)
    rules = folder.rules() if config.rules == stored.rules else load_rules(config.rules)
    before, after = flatten(stored.model_dump()), flatten(config.model_dump())
    notes = (f"{key}: {before[key]} is now {value}." for key, value in after.items() if before[key] != value)
    return Plan(config, rules, notes=tuple(notes))


def for_this_machine(config: TrainConfig, remote_workers: bool) -> TrainConfig:
    """With its devices and threads decided. These are not stored, so a run can move between machines."""
    device, selfplay = resolve_device(config.device), config.selfplay
    playing_on: str
    if remote_workers:
        playing_on, threads = selfplay.device or "cpu", 1
    else:
        playing_on = resolve_device(selfplay.device or device)
        threads = 1 if playing_on == "cpu" else max(1, core_count() // (config.workers or core_count()))
    changes = {
        "device": device,
        "selfplay.device": playing_on,
        "selfplay.threads": selfplay.threads or threads,
    }
    return load_config(config, changes)


def check(config: TrainConfig, rules: Rules, local_workers: int) -> None:
    """Refuse a run that cannot work here, before it takes memory."""
    if Game(rules=rules).outcome:
        raise InputError("Under these rules the game is over before it starts, so there is nothing to learn.")
    require_memory(config, rules, local_workers)
    if config.evaluation.games:
        if rules.move_limit <= _LONGEST_OPENING:
            raise InputError("The move limit ends matches within their openings. Set evaluation.games=0.")
        load_agent(config.evaluation.opponent, rules)
    if config.network != TrainConfig().network:
        from ..agents.network import build_network

        build_network(rules, config.network)


def require_memory(config: TrainConfig, rules: Rules, local_workers: int) -> None:
    selfplay, network = config.selfplay, config.network
    sample_bytes = sum(array.nbytes for array in Samples.allocate(1))
    shard_games = selfplay.games * (selfplay.threads or 1)
    # A tree seldom uses a quarter of its room; each of a game's plies is held twice over while it is packed.
    game_bytes = most_moves(rules) * (config.search.sims * EDGE.itemsize // 4 + 20 * selfplay.max_plies)
    searching = shard_games * game_bytes * min(local_workers, (selfplay.shards or 1) * (selfplay.lag + 1))
    arriving = shard_games * (selfplay.shards or 1) * selfplay.max_plies * sample_bytes
    # Float32 copies of the weights: the learner's and its optimiser's, each order's, and each worker's.
    copies = 12 + 3 * (selfplay.lag + 1) + 3 * local_workers
    taps = 9 if network.architecture == "conv" else 1
    needs = {
        "network.width or network.blocks": 4 * copies * 2 * network.blocks * taps * network.width**2,
        "learner.buffer": config.learner.buffer * sample_bytes,
        "selfplay.games, selfplay.max_plies or search.sims": searching + arriving,
        "learner.batch_size": config.learner.batch_size * network.width * (network.blocks + 1) * 32,
    }
    if (needed := sum(needs.values())) > memory_limit():
        largest = max(needs, key=needs.__getitem__)
        raise InputError(
            f"This needs about {needed / 1e9:,.0f} GB, more memory than there is. Lower {largest}."
        )
