"""What defines a run's experiment besides its settings. Stored with the run, it outlives `resume/`."""

import hashlib
import json
from dataclasses import dataclass, replace

from ..agents.checkpoint import checksum_of, load_checkpoint, read_info
from ..agents.run_layout import RESUME, list_checkpoints
from ..agents.spec import agent_identity, checkpoint_of
from ..env.rules import Rules
from ..support.errors import InputError
from ..support.files import user_path, write_atomically
from ..support.versions import Format, read_json
from .config import TrainConfig, progress_of
from .planning import Plan
from .run_folder import Ledger, RunFolder

FORMAT = Format("description of an experiment", 1)
UNKNOWN = "unknown"
_TABLE, _PRETRAINED = "the table", "a pretrained opponent"
_TEACHERS = {  # by kind of agent
    "perfect": {_TABLE},
    "hunter": {_TABLE, _PRETRAINED},
    "checkpoint": {_PRETRAINED},
}
_NOT_LEARNING = ("workers", "device", "selfplay.device", "evaluation.", "play.")


@dataclass(frozen=True)
class Experiment:
    """Runs are seeds of one experiment only if they agree in every field. A new field needs a default."""

    rules: Rules | None = None
    """Their content: the config has only their name."""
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
    taught_by: tuple[str, ...] = ()
    """Whatever besides self-play has shaped the weights, also before the run: see `CheckpointInfo`."""

    def save(self, folder: RunFolder) -> None:
        stored = {"version": FORMAT.version, **vars(self), "rules": self.rules and self.rules.to_dict()}
        write_atomically(folder.experiment, json.dumps(stored, indent=2) + "\n")

    @staticmethod
    def of(folder: RunFolder) -> "Experiment":
        """As stored. For a run from before that was done, as far as its other files tell."""
        if folder.experiment.exists():
            with read_json(folder.experiment, FORMAT) as stored:
                stored["taught_by"] = tuple(map(str, stored.get("taught_by", ())))
                return Experiment(Rules.from_dict(stored.pop("rules")), **stored)
        if (folder.path / RESUME).is_dir():
            return Experiment(folder.rules(), init_from=_first_weights(folder))
        checkpoints = list_checkpoints(folder.path)
        rules = read_info(checkpoints[-1]).rules if checkpoints else None
        return Experiment(rules, init_from=UNKNOWN)


def record_experiment(folder: RunFolder, plan: Plan, ledger: Ledger) -> Experiment:
    """Bring the record of a prepared folder up to date, as its run starts or resumes."""
    experiment = Experiment.of(folder)
    earlier = experiment.earlier
    changed = [f"{key}={old}" for key, (old, _) in plan.changes.items() if not key.startswith(_NOT_LEARNING)]
    if changed and ledger.iteration and plan.stored:
        progress = progress_of(plan.stored, ledger.iteration, ledger.seconds)
        earlier = f"{earlier or ''}[{','.join(changed)} until {progress:.0%}]"
    experiment = replace(
        experiment,
        rules=plan.rules,
        opponent=opponent_identity(plan.config),
        earlier=earlier,
        trained_against=plan.opponent.identity if plan.opponent else None,
        data=experiment.data if ledger.iteration else data_checksum(plan.config),
        taught_by=tuple(sorted({*experiment.taught_by, *_teachers(folder, plan)})),
    )
    experiment.save(folder)
    return experiment


def _teachers(folder: RunFolder, plan: Plan) -> set[str]:
    teachers = {"supervised data"} if plan.config.learner.data else set()
    if folder.initial_weights.exists():
        teachers.update(read_info(folder.initial_weights).taught_by)
    if opponent := plan.opponent:
        teachers |= _TEACHERS.get(opponent.spec.kind, {"a fixed opponent"})
        if opponent.spec.is_network:
            teachers.update(read_info(checkpoint_of(opponent.spec)).taught_by)
    return teachers


def require_same_opponent(folder: RunFolder, plan: Plan) -> None:
    """Its name may have come to stand for another checkpoint, or other code."""
    if not plan.opponent or "selfplay.opponent" in plan.changes:
        return
    if Experiment.of(folder).trained_against not in (None, plan.opponent.identity):
        raise InputError(
            f"{plan.opponent.name} is no longer the opponent that this run trained against. "
            "Put it back, or set selfplay.opponent to another name, such as a checkpoint's own file."
        )


def data_checksum(config: TrainConfig) -> str | None:
    if not config.learner.data or not (path := user_path(config.learner.data)).is_file():
        return None
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]


def opponent_identity(config: TrainConfig) -> str | None:
    return agent_identity(config.evaluation.opponent) if config.evaluation.games else None


def _first_weights(folder: RunFolder) -> str | None:
    if not folder.initial_weights.exists():
        return None
    return checksum_of(load_checkpoint(folder.initial_weights).weights)
