"""All that the page may name: rule sets, agents and record files. It names them by id, never by path."""

import hashlib
import json
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple

from ..agents.checkpoint import SHIPPED, read_info
from ..agents.run_layout import BEST, CHECKPOINTS, CONFIG, RESUME, SUFFIX, find_checkpoint
from ..env.rules import RULE_SETS, STANDARD, Rules
from ..solver import find_table
from ..support.errors import InputError, MissingError
from .ladder import Rung
from .session import Player

MAX_FOLDER_DEPTH = 5


class Budget(NamedTuple):
    option: str
    label: str
    least: int
    default: int
    most: int


_NETWORK = Budget("sims", "Simulations", least=0, default=400, most=10_000)


@dataclass(frozen=True)
class Entry:
    """An agent on offer."""

    id: str
    label: str
    base: str
    """Its AGENT, without options."""
    budget: Budget | None = None
    rules: tuple[Rules, ...] | None = None
    """What it can play, if not everything."""
    group: str = "Built in"
    path: Path | None = None
    """The file of a checkpoint."""
    best: bool = False
    """Whether its run rates it highest."""

    @property
    def network(self) -> bool:
        return self.budget is _NETWORK

    def plays(self, rules: Rules) -> bool:
        return self.rules is None or any(map(rules.same_game, self.rules))

    def player(self, budget: int | None) -> Player:
        if self.budget is None:
            return Player(self.label, self.base)
        option, _, least, default, most = self.budget
        budget = default if budget is None else budget
        if not least <= budget <= most:
            raise InputError(f"In the browser, {self.label} takes {option} from {least} to {most}.")
        amount = f"depth {budget}" if option == "depth" else f"{budget} sims"
        return Player(f"{self.label}, {amount}", f"{self.base}:{option}={budget}")


BUILT_IN = {
    entry.id: entry
    for entry in (
        Entry("random", "Random", "random"),
        Entry("minimax", "Minimax", "minimax", Budget("depth", "Depth", least=1, default=4, most=10)),
        Entry("mcts", "Rollouts", "mcts", Budget("sims", "Simulations", least=1, default=800, most=20_000)),
        *(Entry(name, "Pretrained", name, _NETWORK) for name in SHIPPED),
        Entry("perfect", "Perfect", "perfect"),
        Entry("hunter", "Hunter", "hunter"),
    )
}
_FOR_ANY_RULES = ("random", "minimax", "mcts")
_NEED_A_TABLE = ("perfect", "hunter")


def rung_player(rung: Rung) -> Player:
    return BUILT_IN[rung.kind].player(rung.budget)


def rules_id(rules: Rules) -> str:
    if RULE_SETS.get(rules.name) == rules:
        return rules.name
    return "custom-" + digest(json.dumps(rules.to_dict(), sort_keys=True))


def game_id(rules: Rules) -> str:
    """Equal for rules that differ only in their move limit."""
    return rules_id(replace(rules, move_limit=STANDARD.move_limit))


class Catalog:
    def __init__(self, folders: Sequence[Path], default_rules: Rules = STANDARD) -> None:
        self.folders = [folder.resolve() for folder in folders]
        self.default_rules = default_rules
        self._imported: dict[str, Rules] = {}

    def rule_sets(self, agents: Sequence[Entry]) -> dict[str, Rules]:
        """Those on offer: the named ones, the server's own, and those that only a checkpoint knows."""
        offered = [*RULE_SETS.values(), self.default_rules]
        for rules in (rules for entry in agents for rules in entry.rules or ()):
            if not any(map(rules.same_game, offered)):
                offered.append(rules)
        return {rules_id(rules): rules for rules in offered}

    def admit(self, rules: Rules) -> str:
        """An id for any rules, such as an imported game's."""
        key = rules_id(rules)
        self._imported[key] = rules
        return key

    def rules(self, key: str) -> Rules:
        rules = RULE_SETS.get(key) or self._imported.get(key) or self.rule_sets(self.agents()).get(key)
        if rules is None:
            raise MissingError("Those rules are not on offer. Choose others, or import the game again.")
        return rules

    def agents(self) -> list[Entry]:
        entries = [BUILT_IN[key] for key in _FOR_ANY_RULES]
        for name, path in SHIPPED.items():
            if rules := _rules_of(path):
                entries.append(replace(BUILT_IN[name], rules=(rules,)))
        checkpoints = list(self._checkpoints())
        imported = self._imported.copy().values()  # another request may be adding to it
        known = dict.fromkeys([*self.rule_sets(checkpoints).values(), *imported])
        if solved := tuple(filter(find_table, known)):
            entries += [replace(BUILT_IN[key], rules=solved) for key in _NEED_A_TABLE]
        return entries + checkpoints

    def _checkpoints(self) -> Iterator[Entry]:
        best_of = cache(_best_checkpoint)
        for key, (name, path) in self._files(SUFFIX).items():
            if rules := _rules_of(path):
                run = "/".join(part for part in name.parts[:-1] if part != CHECKPOINTS)
                label = f"{run} {name.stem}".strip()
                best = path == best_of(path.parent.parent)
                yield Entry(key, label, str(path), _NETWORK, (rules,), run or "Checkpoints", path, best)

    def player(self, key: str, budget: int | None, rules: Rules) -> Player:
        offered = BUILT_IN.values() if key in _FOR_ANY_RULES else self.agents()
        entry = next((entry for entry in offered if entry.id == key), None)
        if entry is None:
            raise MissingError("That agent is not on offer. Choose one from the list.")
        if not entry.plays(rules):
            raise InputError(f"{entry.label} cannot play under these rules. Choose another agent.")
        return entry.player(budget)

    def records(self) -> dict[str, tuple[Path, Path]]:
        return self._files(".pgn")

    def _files(self, suffix: str) -> dict[str, tuple[Path, Path]]:
        """By id, each file's name within its folder and its real path. Links that lead out are skipped."""
        found = {}
        for folder in self.folders:
            for path in _walk(folder, suffix):
                real = Path(os.path.realpath(path))
                if real.is_file() and any(map(real.is_relative_to, self.folders)):
                    name = path.relative_to(folder.parent if len(self.folders) > 1 else folder)
                    readable = Path(os.fsencode(name).decode(errors="replace"))
                    found[digest(ascii(str(path)))] = (readable, real)
        return found


def _walk(folder: Path, suffix: str) -> Iterator[Path]:
    """Each folder's files in falling order of name, which puts a run's latest checkpoint first."""
    for place, folders, files in os.walk(folder):
        deep = len(Path(place).relative_to(folder).parts) >= MAX_FOLDER_DEPTH
        folders[:] = [] if deep else sorted(name for name in folders if not name.startswith("."))
        if CONFIG in files and RESUME in folders:  # a run's working files are no players
            folders.remove(RESUME)
        for name in sorted(files, reverse=True):
            if name.lower().endswith(suffix) and not name.startswith("."):
                yield Path(place, name)


def _best_checkpoint(run: Path) -> Path | None:
    try:
        return find_checkpoint(run / BEST)
    except (InputError, OSError):
        return None


def _rules_of(path: Path) -> Rules | None:
    """None for a file that is no checkpoint, or that training has just pruned."""
    try:
        return _read_rules(path, path.stat().st_mtime_ns)
    except OSError:
        return None


@lru_cache(maxsize=4096)
def _read_rules(path: Path, _written: int) -> Rules | None:
    try:
        return read_info(path).rules
    except InputError:
        return None


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]
