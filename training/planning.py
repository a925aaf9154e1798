"""From a user's arguments to a `Plan`. Every setting is decided here, once, and then handed down."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from ..agents.checkpoint import HEADS, SIDES, Checkpoint, load_checkpoint, networks_in
from ..agents.mlp_weights import is_equivariant
from ..agents.settings import NetworkSettings
from ..agents.spec import checkpoint_of, parse_spec
from ..arena.match.entrant import Entrant
from ..env.rules import Rules
from ..env.rules_spec import load_rules
from ..support.errors import InputError
from .config import LEAGUE, SELF, TrainConfig
from .config_file import flatten, is_preset, load_config, named_settings, settings_of
from .provenance import code_of
from .run_folder import RunFolder

Source = TrainConfig | str | Path
_MAX_DEFAULT_SHARDS = 4  # one learner keeps up with no more
_FIXED = ("seed", "learner.share_weights", "learner.optimizer", "learner.data", "search.discount", "network.")


@dataclass
class Plan:
    """The resolved settings, rules, first weights and parts of one call of `train`."""

    config: TrainConfig
    rules: Rules
    initial: Checkpoint | None = None
    stored: TrainConfig | None = None
    """The config that a resumed run had until now."""
    preset: str | None = None
    """The preset that the user named, if any."""
    parts: dict[str, Any] = field(default_factory=dict)
    """The user's own steps of the loop."""

    @cached_property
    def opponent(self) -> Entrant | None:
        """The fixed agent that the run trains against."""
        return fixed_opponent(self.config)

    @cached_property
    def code(self) -> dict[str, str]:
        return code_of(self.config, self.parts)

    @property
    def changes(self) -> dict[str, tuple[Any, Any]]:
        """The old and the new value of each setting that resuming changes."""
        before, after = settings_of(self.stored or self.config), settings_of(self.config)
        pairs = {key: (before.get(key), after.get(key)) for key in before | after}
        return {key: (old, new) for key, (old, new) in pairs.items() if old != new}

    @property
    def fixed(self) -> dict[str, Any]:
        """The settings that a resumed run may not change, since its weights and samples depend on them."""
        rules, board = self.rules, self.rules.board
        game = (board.lines, board.tiger_starts, board.goats, rules.captures_to_win, rules.repetition)
        fixed = {key: value for key, value in settings_of(self.config).items() if key.startswith(_FIXED)}
        return {"rules": repr(game)} | fixed

    def for_workers(self, workers: int) -> "Plan":
        """The plan with the number of shards decided, which a cluster's size can leave open until now."""
        config = self.config
        shards = config.selfplay.shards or config.workers or min(workers, _MAX_DEFAULT_SHARDS)
        return replace(self, config=load_config(config, {"selfplay.shards": shards}))

    def require_unchanged(self, fixed: Mapping[str, Any]) -> None:
        """Refuse to resume with other `fixed` settings than the run's state, or its config, has."""
        stored = replace(self, config=self.stored or self.config).fixed
        for key, value in {**stored, **fixed}.items():
            if self.fixed.get(key, value) != value:
                change = "" if key == "rules" else f" from {value} to {self.fixed[key]}"
                raise InputError(f"A resumed run cannot change {key}{change}. Leave it as the run had it.")


def fixed_opponent(config: TrainConfig) -> Entrant | None:
    name = config.selfplay.opponent
    return None if name in (SELF, LEAGUE) else Entrant.named(name)


def plan_new(source: Source, overrides: Mapping[str, Any], init_from: str | Path | None) -> Plan:
    config = load_config(source, overrides)
    if init_from is None:
        return Plan(config, load_rules(config.rules), preset=_preset_name(source))
    if not (spec := parse_spec(str(init_from))).is_network:
        raise InputError(f"{init_from} is not a checkpoint. Give --init-from a file or a run folder.")
    chosen = load_rules(config.rules) if config.rules != "standard" or "rules" in overrides else None
    initial = _adapted(load_checkpoint(checkpoint_of(spec), chosen), config.network)
    rules, network = initial.info.rules, initial.info.network
    followed = flatten(network.model_dump(), "network.")
    is_file = not (is_preset(source) or isinstance(source, TrainConfig))
    named = named_settings(source, with_base=False) if is_file else {}
    for key, value in (named | flatten(overrides)).items():
        if followed.get(key, value) != value and key != "network.heads":
            raise InputError(f"{init_from} has {key} = {followed[key]}, not {value}. Leave that setting out.")
    if chosen is None:
        followed["rules"] = rules.name
    networks = networks_in(network, initial.weights).values()
    if network.architecture == "mlp" and not all(is_equivariant(rules, network, own) for own in networks):
        followed["learner.share_weights"] = False  # sharing would overwrite most of its weights
    return Plan(load_config(config, followed), chosen or rules, initial, preset=_preset_name(source))


def _preset_name(source: Source | None) -> str | None:
    return str(source).lower() if source is not None and is_preset(source) else None


def _adapted(initial: Checkpoint, wanted: NetworkSettings) -> Checkpoint:
    """The checkpoint with only the `wanted` heads, and a shared network copied for separate sides."""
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


def plan_resumed(
    folder: RunFolder, source: Source | None, overrides: Mapping[str, Any], was_warm_start: bool = False
) -> Plan:
    if not folder.config.is_file():
        raise InputError(f"There is no run to resume in {folder.path}. Leave out --resume to start one.")
    stored = load_config(folder.config)
    named = {} if source is None else named_settings(source, with_base=False)
    if source is not None and is_preset(source):  # repeating the command must not undo the run's own changes
        same_rules = named.get("rules") == stored.rules.partition(":")[0]
        named = {key: value for key, value in named.items() if key == "rules" and not same_rules}
    if was_warm_start:  # at the first start, these gave way to the checkpoint's
        taken = ("rules", "learner.share_weights", *(["network."] if isinstance(source, TrainConfig) else []))
        named = {key: value for key, value in named.items() if not key.startswith(taken)}
    if named.get("selfplay.shards") is None:
        named.pop("selfplay.shards", None)
    config = load_config(load_config(stored, named), overrides)
    for key in ("selfplay.opponent", "evaluation.opponent"):
        name = settings_of(config)[key]
        is_a_program = name not in (SELF, LEAGUE) and parse_spec(name).is_outside
        if is_a_program and key not in named | flatten(overrides):
            raise InputError(
                f"This run's config would run {name!r}. If you trust that, name it again: --set {key}=..."
            )
    rules = folder.rules() if config.rules == stored.rules else load_rules(config.rules)
    return Plan(config, rules, stored=stored, preset=_preset_name(source))
