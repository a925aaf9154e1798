"""From a user's arguments to a `Plan`. Every setting is decided here, once, and then handed down."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from ..agents.checkpoint import HEADS, SIDES, Checkpoint, load_checkpoint, networks_in
from ..agents.inference.evaluators import resolve_device
from ..agents.mlp_weights import is_equivariant
from ..agents.settings import NetworkSettings
from ..agents.spec import checkpoint_of, parse_spec
from ..arena.match.entrant import Entrant
from ..env.rules import Rules
from ..env.rules_spec import load_rules
from ..support.errors import InputError
from ..support.machine import core_count
from .config import LEAGUE, SELF, TrainConfig
from .config_file import flatten, is_preset, load_config, named_settings
from .run_folder import RunFolder
from .selfplay.shard import Shard
from .supervised import read_data

Source = TrainConfig | str | Path
_MOST_THREADS = 8  # each batch holds the GIL for a moment, so more would only wait
_SHARDS_A_LEARNER = 2  # about as many as it keeps up with
_MOST_DEEPENING = 16


@dataclass(frozen=True)
class Plan:
    config: TrainConfig
    """As it is stored. It leaves devices and threads open, so that a run can move between machines."""
    rules: Rules
    initial: Checkpoint | None = None
    stored: TrainConfig | None = None
    """The config that a resumed run had until now."""

    @cached_property
    def opponent(self) -> Entrant | None:
        """The fixed agent that the run trains against."""
        return fixed_opponent(self.config)

    @cached_property
    def data(self) -> Shard:
        """Of a supervised run."""
        return read_data(self.config, self.rules)

    @property
    def changes(self) -> dict[str, tuple[Any, Any]]:
        """The old and the new value of each setting that resuming changes."""
        before = flatten((self.stored or self.config).model_dump())
        after = flatten(self.config.model_dump())
        return {key: (before[key], value) for key, value in after.items() if before[key] != value}

    @property
    def fixed(self) -> dict[str, Any]:
        """What the stored weights and samples depend on, in a form that survives JSON."""
        rules, board = self.rules, self.rules.board
        settings = flatten(self.config.model_dump())
        game = (board.lines, board.tiger_starts, board.goats, rules.captures_to_win, rules.repetition)
        keys = (
            "seed",
            "learner.share_weights",
            "learner.optimizer",
            "learner.data",
            "search.discount",
            "network.",
        )
        return {"rules": repr(game)} | {key: value for key, value in settings.items() if key.startswith(keys)}

    def for_workers(self, workers: int, remote_workers: bool) -> "Plan":
        """With the number of shards decided, which only a cluster's size can leave open until now."""
        config = self.config
        players = 1 if self.plays_in_this_process(remote_workers) else config.workers or workers
        return replace(
            self, config=load_config(config, {"selfplay.shards": config.selfplay.shards or players})
        )

    def plays_in_this_process(self, remote_workers: bool) -> bool:
        """One process owns a GPU, unless `workers` asks for more: several would take turns on it."""
        return self._playing_device(remote_workers) != "cpu" and not (remote_workers or self.config.workers)

    def for_this_machine(self, remote_workers: bool) -> TrainConfig:
        """The config with its devices, threads and depth of search decided."""
        config, playing_on = self.config, self._playing_device(remote_workers)
        cores_a_process = max(1, core_count() // (config.workers or 1))
        feeds_a_gpu = playing_on != "cpu" and not remote_workers
        threads = config.selfplay.threads or (min(cores_a_process, _MOST_THREADS) if feeds_a_gpu else 1)
        selfplay = {"device": playing_on, "threads": threads}
        return load_config(_deepened(config), {"device": resolve_device(config.device), "selfplay": selfplay})

    def _playing_device(self, remote_workers: bool) -> str:
        named = self.config.selfplay.device
        return named or "cpu" if remote_workers else resolve_device(named or self.config.device)

    def require_unchanged(self, fixed: Mapping[str, Any]) -> None:
        stored = replace(self, config=self.stored or self.config).fixed  # for keys newer than the ledger
        for key, value in {**stored, **fixed}.items():
            if self.fixed[key] != value:
                change = "" if key == "rules" else f" from {value} to {self.fixed[key]}"
                raise InputError(f"A resumed run cannot change {key}{change}. Leave it as the run had it.")


def _deepened(config: TrainConfig) -> TrainConfig:
    """More samples would only wait for the learner, so further shards make better ones."""
    factor = min((config.selfplay.shards or 1) / _SHARDS_A_LEARNER, _MOST_DEEPENING)
    if factor <= 1 or not config.selfplay.deepen:
        return config
    games, sims = math.ceil(config.selfplay.games / factor), round(config.search.sims * factor)
    return load_config(config, {"selfplay.games": games, "search.sims": sims})


def fixed_opponent(config: TrainConfig) -> Entrant | None:
    name = config.selfplay.opponent
    return None if name in (SELF, LEAGUE) else Entrant.named(name)


def plan_new(source: Source, overrides: Mapping[str, Any], init_from: str | Path | None) -> Plan:
    config = load_config(source, overrides)
    if init_from is None:
        return Plan(config, load_rules(config.rules))
    if not (spec := parse_spec(str(init_from))).is_network:
        raise InputError(f"{init_from} is not a checkpoint. Give --init-from a file or a run folder.")
    chosen = load_rules(config.rules) if config.rules != "standard" or "rules" in overrides else None
    initial = load_checkpoint(checkpoint_of(spec), chosen)
    initial = _adapted(initial, config.network)
    followed = flatten(initial.info.network.model_dump(), "network.")
    for key, value in flatten(overrides).items():
        if followed.get(key, value) != value and key != "network.heads":
            raise InputError(f"{init_from} has {key} = {followed[key]}, not {value}. Leave that setting out.")
    if chosen is None:
        followed["rules"] = initial.info.rules.name
    networks = networks_in(initial.info.network, initial.weights).values()
    if not all(is_equivariant(initial.info.rules, initial.info.network, own) for own in networks):
        followed["learner.share_weights"] = False  # sharing would overwrite most of its weights
    return Plan(load_config(config, followed), chosen or initial.info.rules, initial)


def _adapted(initial: Checkpoint, wanted: NetworkSettings) -> Checkpoint:
    """With none but the `wanted` auxiliary heads, and with a shared network copied for separate sides."""
    kept = tuple(f"{side}{HEADS}{name}." for side in ("", *SIDES) for name in wanted.heads.split(","))
    heads = tuple(side + HEADS for side in ("", *SIDES))
    weights = {
        name: array
        for name, array in initial.weights.items()
        if name.startswith(kept) or not name.startswith(heads)
    }
    network = initial.info.network.model_copy(update={"heads": wanted.heads})
    if (network.sides, wanted.sides) == ("shared", "separate"):
        weights = {side + name: array for side in SIDES for name, array in weights.items()}
        network = network.model_copy(update={"sides": "separate"})
    return Checkpoint(replace(initial.info, network=network), weights)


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
    return Plan(config, rules, stored=stored)
