"""What defines a run's experiment besides its settings. Stored with the run, it outlives `resume/`."""

import hashlib
import json
from dataclasses import dataclass, field, replace

from ..agents.checkpoint import checksum_of, load_checkpoint, read_info
from ..agents.run_layout import RESUME, list_checkpoints
from ..agents.spec import agent_identity, checkpoint_of
from ..env.rules import Rules
from ..support.errors import InputError
from ..support.files import user_path, write_atomically
from ..support.versions import Format, read_json
from .config import progress_of
from .parts import PART_NAMES
from .planning import Plan
from .provenance import PACKAGE
from .run_folder import History, RunFolder

FORMAT = Format("description of an experiment", 2)
UNKNOWN = "unknown"
_TABLE, _PRETRAINED = "the table", "a pretrained opponent"
_TEACHERS = {  # by kind of agent
    "perfect": {_TABLE},
    "hunter": {_TABLE, _PRETRAINED},
    "checkpoint": {_PRETRAINED},
}
IDENTITIES = {  # settings that are only names, and the field of `Experiment` that holds what each stood for
    "rules": "rules",
    "evaluation.opponent": "opponent",
    "selfplay.opponent": "trained_against",
    "learner.data": "data",
    "selfplay.start_positions": "start_positions",
}
_NOT_LEARNING = ("workers", "device", "selfplay.device", "selfplay.record_games", "evaluation.", "play.")


@dataclass(frozen=True)
class Experiment:
    """What a run's config does not tell. Runs are seeds of one experiment only if they agree in this too."""

    rules: Rules | None = None
    """The rules themselves: the config has only their name."""
    opponent: str | None = None
    """The identity of `evaluation.opponent`, whose name may come to stand for another checkpoint."""
    init_from: str | None = None
    """A checksum of the first weights, if they were not random."""
    earlier: str | None = None
    """Each setting that was changed on resuming, with its old value and how far the run had come."""
    trained_against: str | None = None
    """The identity of a fixed `selfplay.opponent`."""
    data: str | None = None
    """A checksum of `learner.data`."""
    start_positions: str | None = None
    """A checksum of `selfplay.start_positions`."""
    preset: str | None = None
    """The preset that the run was started from, if any."""
    code: dict[str, str] = field(default_factory=dict)
    """A hash of the package's source, and of each of the user's parts: see `code_of`."""
    taught_by: tuple[str, ...] = ()
    """Whatever besides self-play has shaped the weights, also before the run: see `CheckpointInfo`."""

    def save(self, folder: RunFolder) -> None:
        stored = {"version": FORMAT.version, **vars(self), "rules": self.rules and self.rules.to_dict()}
        write_atomically(folder.experiment, json.dumps(stored, indent=2) + "\n")

    @staticmethod
    def of(folder: RunFolder) -> "Experiment":
        """A run's experiment as it is stored, or without that file as far as its other files tell."""
        if folder.experiment.exists():
            with read_json(folder.experiment, FORMAT) as stored:
                stored["taught_by"] = tuple(map(str, stored.get("taught_by", ())))
                return Experiment(Rules.from_dict(stored.pop("rules")), **stored)
        if folder.initial_weights.exists():
            first_weights = load_checkpoint(folder.initial_weights).weights
            return Experiment(folder.rules(), init_from=checksum_of(first_weights))
        if (folder.path / RESUME).is_dir():
            return Experiment(folder.rules())
        checkpoints = list_checkpoints(folder.path)
        rules = read_info(checkpoints[-1]).rules if checkpoints else None
        return Experiment(rules, init_from=UNKNOWN)


def planned_experiment(plan: Plan) -> Experiment:
    """What the names in a plan's config stand for now."""
    config = plan.config
    return Experiment(
        rules=plan.rules,
        opponent=agent_identity(config.evaluation.opponent) if config.evaluation.games else None,
        trained_against=plan.opponent.identity if plan.opponent else None,
        data=_file_checksum(config.learner.data),
        start_positions=_file_checksum(config.selfplay.start_positions),
    )


def record_experiment(folder: RunFolder, plan: Plan, history: History) -> Experiment:
    """Bring the record of a prepared folder up to date, as its run starts or resumes."""
    experiment = Experiment.of(folder)
    earlier = experiment.earlier
    changed = [f"{key}={old}" for key, (old, _) in plan.changes.items() if not key.startswith(_NOT_LEARNING)]
    changed += [f"{key}={old}" for key, (old, _) in code_changes(folder, plan).items() if key != PACKAGE]
    code, before = dict(plan.code), experiment.code.get(PACKAGE, UNKNOWN)
    if history.iteration:
        code[PACKAGE] = before if before.endswith(code[PACKAGE]) else f"{before} then {code[PACKAGE]}"
    if changed and history.iteration and plan.stored:
        progress = progress_of(plan.stored, history.iteration, history.seconds)
        earlier = f"{earlier or ''}[{','.join(changed)} until {progress:.0%}]"
    now = planned_experiment(plan)
    experiment = replace(
        now,
        init_from=experiment.init_from,
        earlier=earlier,
        data=experiment.data if history.iteration else now.data,
        preset=experiment.preset or plan.preset,
        code=code,
        taught_by=tuple(sorted({*experiment.taught_by, *_teachers(folder, plan)})),
    )
    experiment.save(folder)
    return experiment


def _teachers(folder: RunFolder, plan: Plan) -> set[str]:
    teachers = {"supervised data"} if plan.config.learner.data else set()
    if plan.config.selfplay.start_positions:
        teachers.add("given start positions")
    if folder.initial_weights.exists():
        teachers.update(read_info(folder.initial_weights).taught_by)
    if opponent := plan.opponent:
        teachers |= _TEACHERS.get(opponent.spec.kind, {"a fixed opponent"})
        if opponent.spec.is_network:
            teachers.update(read_info(checkpoint_of(opponent.spec)).taught_by)
    return teachers


def code_changes(folder: RunFolder, plan: Plan) -> dict[str, tuple[str, str]]:
    """The old and the new hash of whatever code has changed since a resumed run was last trained."""
    before = {key: value.rpartition(" then ")[2] for key, value in Experiment.of(folder).code.items()}
    keys = sorted({*before, *plan.code})
    pairs = {key: (before.get(key, "built-in"), plan.code.get(key, "built-in")) for key in keys}
    return {key: (old, new) for key, (old, new) in pairs.items() if before and old != new}


def require_same_experiment(folder: RunFolder, plan: Plan) -> None:
    """Refuse to resume with another preset, without the run's parts, or against a changed opponent."""
    experiment = Experiment.of(folder)
    if experiment.preset and plan.preset not in (None, experiment.preset):
        raise InputError(
            f"{folder.path} is a run of the preset {experiment.preset}, not {plan.preset}. "
            "Leave the preset out to carry on, or start a new run."
        )
    for name in sorted(experiment.code.keys() & set(PART_NAMES) - plan.parts.keys()):
        raise InputError(f"This run was trained with {name}={experiment.code[name]}. Give that part again.")
    if not plan.opponent or "selfplay.opponent" in plan.changes:
        return
    if experiment.trained_against not in (None, plan.opponent.identity):
        raise InputError(
            f"{plan.opponent.name} is no longer the opponent that this run trained against. "
            "Put it back, or set selfplay.opponent to another name, such as a checkpoint's own file."
        )


def _file_checksum(name: str | None) -> str | None:
    if not name or not (path := user_path(name)).is_file():
        return None
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]
