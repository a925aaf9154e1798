"""All that the page may name: rule sets, agents, runs and record files. It names them by id, not by path."""

import hashlib
import json
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import count
from pathlib import Path
from typing import NamedTuple

from ..agents.checkpoint import SHIPPED, read_info
from ..agents.run_layout import BEST, CHECKPOINTS, CONFIG, RESUME, SUFFIX, find_checkpoint
from ..env.rules import RULE_SETS, STANDARD, Rules
from ..solver import find_table
from ..support.errors import InputError, MissingError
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
    budget: Budget | None = None
    rules: tuple[Rules, ...] | None = None
    """What it can play, if not everything."""
    group: str = "Built in"
    path: Path | None = None
    """The file of a checkpoint."""
    run: Path | None = None
    """The folder of the run that saved it, after `iteration`."""
    iteration: int = 0
    best: bool = False

    @property
    def network(self) -> bool:
        return self.budget is _NETWORK

    def plays(self, rules: Rules) -> bool:
        return self.rules is None or any(map(rules.same_game, self.rules))

    def player(self, budget: int | None) -> Player:
        if self.budget is None:
            return Player(self.label, self.id)
        option, _, least, default, most = self.budget
        budget = default if budget is None else budget
        if not least <= budget <= most:
            raise InputError(f"In the browser, {self.label} takes {option} from {least} to {most}.")
        amount = f"depth {budget}" if option == "depth" else f"{budget} sims"
        return Player(f"{self.label}, {amount}", f"{self.path or self.id}:{option}={budget}")


_FOR_ANY_RULES = (
    Entry("random", "Random"),
    Entry("minimax", "Minimax", Budget("depth", "Depth", least=1, default=4, most=10)),
    Entry("mcts", "Rollouts", Budget("sims", "Simulations", least=1, default=800, most=20_000)),
)
_PRETRAINED = tuple(Entry(name, "Pretrained", _NETWORK) for name in SHIPPED)
_NEED_A_TABLE = (Entry("perfect", "Perfect"), Entry("hunter", "Hunter"))
BUILT_IN = {entry.id: entry for entry in (*_FOR_ANY_RULES, *_PRETRAINED, *_NEED_A_TABLE)}


def rules_id(rules: Rules) -> str:
    if RULE_SETS.get(rules.name) == rules:
        return rules.name
    return "custom-" + digest(json.dumps(rules.to_dict(), sort_keys=True))


def analysed_as(rules: Rules) -> Rules:
    """The rules of a network that can also analyse these: a game may play on past a third repetition."""
    return replace(rules, repetition="threefold") if rules.repetition == "allowed" else rules


class Catalog:
    def __init__(self, folders: Sequence[Path], default_rules: Rules = STANDARD) -> None:
        self.folders = list(dict.fromkeys(folder.resolve() for folder in folders))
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
        pretrained = [replace(entry, rules=_rules_of(SHIPPED[entry.id])) for entry in _PRETRAINED]
        entries = [*_FOR_ANY_RULES, *pretrained]
        checkpoints = list(self._checkpoints())
        imported = self._imported.copy().values()  # another request may be adding to it
        known = dict.fromkeys([*self.rule_sets(checkpoints).values(), *imported])
        if solved := tuple(filter(find_table, known)):
            entries += [replace(entry, rules=solved) for entry in _NEED_A_TABLE]
        return entries + checkpoints

    def _checkpoints(self) -> Iterator[Entry]:
        for key, (name, path) in self.files(SUFFIX).items():
            if rules := _rules_of(path):
                run = "/".join(part for part in name.parts[:-1] if part != CHECKPOINTS)
                label = f"{run} {name.stem}".strip()
                entry = Entry(key, label, _NETWORK, rules, run or "Checkpoints", path)
                if path.parent.name == CHECKPOINTS and path.stem.isdecimal():
                    folder = path.parent.parent
                    entry = replace(entry, group=run or folder.name, run=folder, iteration=int(path.stem))
                    with suppress(InputError, OSError):
                        entry = replace(entry, best=path == find_checkpoint(folder / BEST))
                yield entry

    def player(self, key: str, budget: int | None, rules: Rules, analysing: bool = False) -> Player:
        offered = _FOR_ANY_RULES if BUILT_IN.get(key) in _FOR_ANY_RULES else self.agents()
        entry = next((entry for entry in offered if entry.id == key), None)
        if entry is None:
            raise MissingError("That agent is not on offer. Choose one from the list.")
        if not (entry.plays(rules) or (analysing and entry.network and entry.plays(analysed_as(rules)))):
            raise InputError(f"{entry.label} cannot play under these rules. Choose another agent.")
        return entry.player(budget)

    def files(self, suffix: str) -> dict[str, tuple[Path, Path]]:
        """By id, each file's name and its real path. Links that lead out of the folders are skipped."""
        found = {}
        for folder, prefix in _prefixes(self.folders).items():
            for path in _walk(folder, suffix):
                real = Path(os.path.realpath(path))
                if real.is_file() and any(map(real.is_relative_to, self.folders)):
                    name = os.fsencode(prefix / path.relative_to(folder)).decode(errors="replace")
                    found[path_id(path)] = (Path(name), real)
        return found


def _prefixes(folders: list[Path]) -> dict[Path, Path]:
    """As much of the end of each folder's path as it takes to tell them all apart."""
    endings = ([Path(*folder.parts[::-1][:length][::-1]) for folder in folders] for length in count())
    return dict(zip(folders, next(each for each in endings if len(set(each)) == len(folders)), strict=True))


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


def _rules_of(path: Path) -> tuple[Rules, ...]:
    """A checkpoint's one rule set. A file that is no checkpoint, or has just been pruned, has none."""
    with suppress(InputError, OSError):
        return (_read_rules(path, path.stat().st_mtime_ns),)
    return ()


@lru_cache(maxsize=4096)
def _read_rules(path: Path, _written: int) -> Rules:
    return read_info(path).rules


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def path_id(path: Path) -> str:
    return digest(ascii(str(path)))
