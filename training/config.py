"""Every setting of a training run. The `default` preset changes almost none."""

import math
import re
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from ..agents.settings import VERSION_1_SEARCH, NetworkSettings, SearchSettings, Settings
from ..support.versions import Format


def _with_version_1_defaults(data: dict[str, Any]) -> dict[str, Any]:
    """A file of version 1 goes on meaning what it meant, whatever it leaves out."""
    sections = {name.lower(): section for name, section in data.items()}
    for name, defaults in _VERSION_1_DEFAULTS.items():
        if isinstance(section := sections.get(name, {}), dict):
            sections[name] = defaults | section
    return sections | {"version": 2}


_VERSION_1_DEFAULTS: dict[str, dict[str, Any]] = {
    "search": VERSION_1_SEARCH | {"discount": 0.99, "value_scale": 0.1},
    "play": VERSION_1_SEARCH | {"discount": 0.99},
    "selfplay": {"max_plies": 50, "quiet_plies": 16, "td_lambda": 0.9, "weighting": "policy"},
    "learner": {"reuse": 3.0, "learning_rate": 0.003},
    "evaluation": {"positions": 400},
}
CONFIG = Format("config", 2, {1: _with_version_1_defaults})
LIMITS = ("minutes", "iterations")
SELF, LEAGUE = "self", "league"


def _known_device(name: str) -> str:
    if not re.fullmatch(r"auto|cpu|mps|cuda(:[0-9]+)?", name):
        raise ValueError("choose auto, cpu, mps, cuda, or a numbered GPU such as cuda:1")
    return name


Device = Annotated[str, AfterValidator(_known_device)]


class SelfPlaySettings(Settings):
    games: int = Field(default=224, ge=1, le=65_536)
    """Games that a thread plays side by side. This is also the network's largest batch."""
    threads: int | None = Field(default=None, ge=1, le=1024)
    """Search threads in a shard. Default: 1 on a CPU; with a GPU, one for each core, up to 8."""
    device: Device | None = None
    """Where self-play's network runs. Default: with the learner, or on the CPU of a cluster's workers."""
    shards: int | None = Field(default=None, ge=1, le=4096)
    """Shards in an iteration. Default: one for each worker."""
    deepen: bool = False
    """Spend shards beyond two on deeper search: `games` falls and `search.sims` rises in proportion, up to 16
    times. On in the `default` preset, unless either of those is overridden."""
    lag: int = Field(default=1, ge=0, le=8)
    """Iterations by which self-play's weights trail the learner's. At 0 the two take turns."""
    max_plies: int = Field(default=60, ge=1, le=10_000)
    """A game is cut off after this many plies."""
    quiet_plies: int = Field(default=24, ge=1, le=10_000)
    """It is also cut off after this many plies in a row without a placement or a capture."""
    capture_credit: float = Field(default=0.0, ge=0, le=1)
    """This share of a cut-off game's value is instead the tigers' captures, over the captures to win."""
    random_starts: float = Field(default=0.1, ge=0, le=1)
    """The share of games that start from pieces scattered at random."""
    replay_starts: float = Field(default=0.8, ge=0, le=1)
    """The share that start from a position in the replay buffer. The rest begin at the beginning."""
    surprise_power: float = Field(default=1.0, ge=0, le=4)
    """Replay starts favour positions by the network's value error, raised to this power."""
    random_moves: int = Field(default=6, ge=0, le=100)
    """Up to this many random moves are made before a game's search takes over."""
    td_lambda: float = Field(default=1.0, ge=0, le=1)
    """A value target is the search's value (0), the game's result (1), or TD(lambda) between them."""
    weighting: Literal["hindsight", "policy", "none"] = "hindsight"
    """Keeps a blunder made to explore out of the value targets before it. `hindsight`: what followed a move
    counts as no worse than the best other well-searched move, less a margin. `policy`: `td_lambda` is
    multiplied by the move's share of the search's policy, over the best move's."""
    hindsight_margin: float = Field(default=0.2, ge=0, le=2)
    """That margin, in values from -1 to 1. Without one, the search's errors would always favour the mover."""
    bootstrap: bool = True
    """A game that is cut off, or reaches the move limit, ends on the search's value. Otherwise in a draw."""
    sampled_plies: int | None = Field(default=None, ge=0, le=10_000)
    """Moves are sampled for this many plies of a game, and then the best is played. Default: always."""
    side: Literal["both", "goat", "tiger"] = "both"
    """The side that is trained. Against an opponent it is the side played; `both` plays half the games as
    each. With separate networks, the other side's is frozen."""
    opponent: str = SELF
    """Who makes the other side's moves: `self`, `league` (the run's earlier checkpoints) or any AGENT."""

    @model_validator(mode="after")
    def _shares_fit(self) -> Self:
        if self.random_starts + self.replay_starts > 1 + 1e-9:
            raise ValueError("random_starts and replay_starts add up to more than 1")
        return self


class LearnerSettings(Settings):
    batch_size: int = Field(default=512, ge=2, le=262_144)
    """Samples in a gradient step."""
    reuse: float = Field(default=2.5, gt=0, le=1000)
    """The replay ratio: samples drawn for learning, for each one that self-play adds."""
    optimizer: str = "soap"
    """`soap`, `adamw`, `sgd` (with momentum 0.9), or a name given to `register_optimizer`."""
    learning_rate: float = Field(default=0.005, gt=0, le=10)
    """The peak, which a warm-up of 20 steps leads to."""
    schedule: str = "linear"
    """`constant`; `linear` or `cosine`, which end at a twentieth; or a name given to `register_schedule`."""
    weight_decay: float = Field(default=0.05, ge=0, le=10)
    """Of matrices only. Decoupled in `soap` and `adamw`. In `sgd` it is an L2 penalty: try 0.0001."""
    value_weight: float = Field(default=4.0, ge=0, le=1000)
    """The weight of the value loss against the policy loss."""
    sparsity: float = Field(default=0.12, ge=0, le=100)
    """The weight of a penalty on the share of an `mlp`'s units that are active. Inference skips the rest."""
    averaging: float = Field(default=0.95, ge=0, lt=1)
    """Self-play and checkpoints use an EMA of the weights, which keeps this share at each step."""
    share_weights: bool = True
    """Make an `mlp` equivariant, if the board's symmetries divide its width. Otherwise, and for other
    architectures, augmentation shows each sample under a random symmetry."""
    buffer: int = Field(default=800_000, ge=1, le=1_000_000_000)
    """The most samples that the replay buffer holds, at 130 bytes each in memory and half that on disk."""
    window: float = Field(default=0.4, gt=0, le=1)
    """Learning draws on the newest samples: this share of all so far, up to `buffer`."""
    data: str | None = None
    """Learn from this file of game records or exported samples (`.npz`), and not from self-play."""


class EvaluationSettings(Settings):
    checkpoints: int = Field(default=10, ge=1, le=10_000)
    """Checkpoints written and evaluated in a run, evenly spaced."""
    keep: int = Field(default=50, ge=1)
    """The newest checkpoints that stay on disk. The best one always does."""
    opponent: str = "minimax:depth=4"
    """The agent that each checkpoint plays, such as `hunter`. It is also the zero of the ratings."""
    games: int = Field(default=24, ge=0, le=100_000, multiple_of=2)
    """Games against the opponent, and as many against earlier checkpoints. 0 plays no match at all."""
    sims: int = Field(default=50, ge=0, le=100_000)
    """Simulations a move in matches and grades."""
    positions: int = Field(default=4000, ge=0, le=4000)
    """Critical positions for the grade with search; the bare policy gets them all. 0 grades nothing."""


class TrainConfig(Settings):
    version: Literal[1, 2] = 2
    """The version of this file format."""
    rules: str = "standard"
    """As `--rules` takes them."""
    seed: int = Field(default=0, ge=0, le=2**32 - 1)
    """Seeds the weights, the games and the order of learning."""
    minutes: float | None = Field(default=None, gt=0, le=1_000_000)
    """Stop after this long, without compilation and the first and last evaluations. With no limit: 10."""
    iterations: int | None = Field(default=None, ge=1, le=99_999_999)
    """Stop after this many iterations. Without `minutes`, the run is exactly repeatable."""
    workers: int | None = Field(default=None, ge=1, le=1024)
    """Self-play processes. Default: one for each core; on a GPU, none but the learner's own."""
    device: Device = "cpu"
    """Where the network runs. `auto` takes a GPU if there is one."""
    network: NetworkSettings = NetworkSettings()
    selfplay: SelfPlaySettings = SelfPlaySettings()
    search: SearchSettings = SearchSettings(
        sims=56, keep=8, prior_temperature=1.5, discount=0.995, value_scale=0.3, value_floor=0.25
    )
    """The search in self-play."""
    play: SearchSettings = SearchSettings(discount=0.995)
    """The search that checkpoints carry, and use in matches."""
    learner: LearnerSettings = LearnerSettings()
    evaluation: EvaluationSettings = EvaluationSettings()

    @model_validator(mode="after")
    def _search_improves(self) -> Self:
        if self.search.sims < 2:
            raise ValueError("search.sims must be at least 2, or self-play has nothing to teach")
        return self

    @model_validator(mode="after")
    def _opponent_fits(self) -> Self:
        alone = self.selfplay.opponent == SELF
        if self.learner.data and not alone:
            raise ValueError("learner.data plays no games, so leave selfplay.opponent out")
        if self.selfplay.side != "both" and alone and self.network.sides == "shared":
            raise ValueError("training one side needs a selfplay.opponent, or network.sides = separate")
        return self


def progress_of(config: TrainConfig, iteration: float, seconds: float) -> float:
    """How much of a run is done, from 0 to 1, by whichever limit is nearer."""
    by_time = seconds / (60 * (config.minutes or math.inf))
    return min(1.0, max(by_time, iteration / (config.iterations or math.inf)))
