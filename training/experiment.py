"""What defines a run's experiment besides its settings. Stored with the run, it outlives `resume/`."""

import json
import zlib
from dataclasses import dataclass, replace

from ..agents.checkpoint import load_checkpoint, read_info
from ..agents.run_layout import RESUME, list_checkpoints
from ..agents.spec import agent_identity
from ..env.rules import Rules
from ..support.files import write_atomically
from ..support.versions import Format, read_json
from .config import TrainConfig, progress_of
from .planning import Plan
from .run_folder import Ledger, RunFolder

FORMAT = Format("description of an experiment", 1)
UNKNOWN = "unknown"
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

    def save(self, folder: RunFolder) -> None:
        stored = {"version": FORMAT.version, **vars(self), "rules": self.rules and self.rules.to_dict()}
        write_atomically(folder.experiment, json.dumps(stored, indent=2) + "\n")

    @staticmethod
    def of(folder: RunFolder) -> "Experiment":
        """As stored. For a run from before that was done, as far as its other files tell."""
        if folder.experiment.exists():
            with read_json(folder.experiment, FORMAT) as stored:
                return Experiment(Rules.from_dict(stored.pop("rules")), **stored)
        if (folder.path / RESUME).is_dir():
            return Experiment(folder.rules(), init_from=_first_weights(folder))
        checkpoints = list_checkpoints(folder.path)
        rules = read_info(checkpoints[-1]).rules if checkpoints else None
        return Experiment(rules, init_from=UNKNOWN)


def record_experiment(folder: RunFolder, plan: Plan, ledger: Ledger) -> None:
    """Bring the record of a prepared folder up to date, as its run starts or resumes."""
    experiment = Experiment.of(folder)
    earlier = experiment.earlier
    changed = [f"{key}={old}" for key, (old, _) in plan.changes.items() if not key.startswith(_NOT_LEARNING)]
    if changed and ledger.iteration and plan.stored:
        progress = progress_of(plan.stored, ledger.iteration, ledger.seconds)
        earlier = f"{earlier or ''}[{','.join(changed)} until {progress:.0%}]"
    opponent = opponent_identity(plan.config)
    replace(experiment, rules=plan.rules, opponent=opponent, earlier=earlier).save(folder)


def opponent_identity(config: TrainConfig) -> str | None:
    return agent_identity(config.evaluation.opponent) if config.evaluation.games else None


def _first_weights(folder: RunFolder) -> str | None:
    if not folder.initial_weights.exists():
        return None
    weights = load_checkpoint(folder.initial_weights).weights
    return f"{zlib.crc32(b''.join(weights[name].tobytes() for name in sorted(weights))):08x}"
