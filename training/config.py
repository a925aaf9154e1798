"""Every setting of a training run. The defaults are the `default` preset's."""

import math
import re
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from ..agents.settings import NetworkSettings, SearchSettings, Settings

LIMITS = ("minutes", "iterations")
SELF, LEAGUE = "self", "league"


def _known_device(name: str) -> str:
    if not re.fullmatch(r"auto|cpu|mps|cuda(:[0-9]+)?", name):
        raise ValueError("choose auto, cpu, mps, cuda, or a numbered GPU such as cuda:1")
    return name


Device = Annotated[str, AfterValidator(_known_device)]


class SelfPlaySettings(Settings):
    ONLY_WITH = {"capture_credit": ("bootstrap", (True,)), "hindsight_margin": ("weighting", ("hindsight",))}

    games: int = Field(default=1500, ge=1, le=65_536)
    """Games in a shard, which a worker plays side by side."""
    shards: int | None = Field(default=None, ge=1, le=4096)
    """Shards in an iteration. Default: `workers`, or else one for each core, up to 4."""
    device: Device = "cpu"
    """Where self-play's network runs."""
    lag: int = Field(default=1, ge=0, le=8)
    """Iterations by which self-play's weights trail the learner's. At 0 the two take turns."""
    start_positions: str | None = None
    """A file of positions or of openings. Every game starts from one, with no random moves."""
    replay_starts: float = Field(default=0.88, ge=0, le=1)
    """The share of games that restart from a position in the replay buffer."""
    sliding_starts: float = Field(default=0.3, ge=0, le=1)
    """The share of those restarts in which all the goats have been placed."""
    restart_by: Literal["lead", "surprise", "stage"] = "lead"
    """Restarts prefer positions in which a side is ahead, or those whose value the network got wrong.
    `stage` is the latter, spread evenly over the numbers of captures and of goats in hand."""
    uncapture: float = Field(default=0.0, ge=0, le=1)
    """The share of restarts in which some of the captured goats first go back into the hand."""
    random_starts: float = Field(default=0.0, ge=0, le=1)
    """The share of games that start from randomly scattered pieces. The rest use the start position."""
    random_moves: int = Field(default=3, ge=0, le=100)
    """Up to this many random moves are made before a game's search takes over."""
    temperature: float = Field(default=0.2, gt=0, le=1000)
    """A move is sampled from the search's policy raised to 1 / this."""
    epsilon: float = Field(default=0.1, ge=0, le=1)
    """The share of moves that are uniformly random, in place of the search's."""
    sampled_plies: int | None = Field(default=None, ge=0, le=10_000)
    """Moves are sampled for this many plies of a game, and then the best is played. Default: always."""
    max_plies: int = Field(default=60, ge=1, le=10_000)
    """A game is cut off after this many plies."""
    quiet_plies: int = Field(default=24, ge=1, le=10_000)
    """It is also cut off after this many plies in a row without a placement or a capture."""
    bootstrap: bool = True
    """A game that is cut off, or reaches the move limit, ends on the search's value. Otherwise in a draw."""
    capture_credit: float = Field(default=0.0, ge=0, le=1)
    """This share of a cut-off game's value is instead the tigers' captures, over the captures to win."""
    td_lambda: float = Field(default=0.95, ge=0, le=1)
    """A value target is the search's value (0), the game's result (1), or TD(lambda) between them."""
    weighting: Literal["hindsight", "none"] = "hindsight"
    """With `hindsight`, a move's return is at least the best other move's value, less a margin."""
    hindsight_margin: float = Field(default=0.15, ge=0, le=2)
    """The margin of `hindsight`. Without one, the search's errors would always favour the mover."""
    min_visits: int = Field(default=1, ge=1, le=100_000)
    """A node that was expanded but not played is a sample only if it had this many visits."""
    side: Literal["both", "goat", "tiger"] = "both"
    """The side that is trained. Against an opponent it is the side played; `both` plays half the games as
    each. With separate networks, the other side's is frozen."""
    opponent: str = SELF
    """Who makes the other side's moves: `self`, `league` (the run's earlier networks) or any AGENT."""
    record_games: int = Field(default=0, ge=0, le=10_000)
    """This many of each iteration's games go to the run's `games` folder, as PGN."""

    @model_validator(mode="after")
    def _shares_fit(self) -> Self:
        if self.random_starts + self.replay_starts > 1 + 1e-9:
            raise ValueError("random_starts and replay_starts add up to more than 1")
        return self


class LearnerSettings(Settings):
    batch_size: int = Field(default=4096, ge=2, le=262_144)
    """Samples in a gradient step."""
    reuse: float = Field(default=1.0, gt=0, le=1000)
    """The replay ratio: samples drawn for learning, for each one that self-play adds."""
    optimizer: str = "adamw"
    """`adamw`, `soap`, `sgd` (with momentum 0.9), or a name given to `register_optimizer`."""
    learning_rate: float = Field(default=0.003, gt=0, le=10)
    """The optimiser's peak rate, which a warm-up of 20 steps leads to."""
    table_rate: float = Field(default=0.08, ge=0, le=10)
    """The peak rate of Adagrad, which trains a pattern network's tables whatever the optimiser."""
    table_memory: float = Field(default=10_000, ge=1, le=1e9)
    """Adagrad forgets a table row's squared gradients over about this many of the row's updates."""
    schedule: str = "linear"
    """`constant`; `linear` or `cosine`, which end at a twentieth; or a name given to `register_schedule`."""
    weight_decay: float = Field(default=0.01, ge=0, le=10)
    """The decay of weight matrices. Decoupled in `soap` and `adamw`; an L2 penalty in `sgd`: try 0.0001."""
    value_weight: float = Field(default=4.0, ge=0, le=1000)
    """The weight of the value loss against the policy loss."""
    sparsity: float = Field(default=0.12, ge=0, le=100)
    """The weight of a penalty on the share of an `mlp`'s units that are active. Inference skips the rest."""
    share_weights: bool = True
    """Make an `mlp` equivariant, if the board's symmetries divide its width. Any other network is shown
    each sample under a random symmetry."""
    window: float = Field(default=0.01, gt=0, le=1)
    """The replay buffer holds the newest samples: this share of all so far, and at least an iteration's."""
    buffer: int = Field(default=100_000, ge=1, le=1_000_000_000)
    """The most samples that `window` may ask for, at about 110 bytes each."""
    data: str | None = None
    """Learn from this file of game records or exported samples (`.npz`), and not from self-play."""


class EvaluationSettings(Settings):
    checkpoints: int | None = Field(default=None, ge=1, le=10_000)
    """Checkpoints written and evaluated in a run, evenly spaced. Default: 10, but at most one a minute."""
    keep: int | None = Field(default=None, ge=1)
    """The newest checkpoints that stay on disk, besides the best. Default: all."""
    opponent: str = "minimax:depth=4"
    """The agent that each checkpoint plays, such as `hunter`. It is also the zero of the ratings."""
    games: int = Field(default=24, ge=0, le=100_000, multiple_of=2)
    """Games against the opponent, and as many against earlier checkpoints. 0 plays no match at all."""
    sims: int = Field(default=50, ge=0, le=100_000)
    """Simulations a move in matches and grades."""
    positions: int = Field(default=4000, ge=0, le=4000)
    """Critical positions for the grade with search; the bare policy gets them all. 0 grades nothing."""


_PATTERNS, _MLP = (("network.architecture", (name,)) for name in ("patterns", "mlp"))
CustomValue = bool | int | float | str | tuple[bool | int | float | str, ...]


class TrainConfig(Settings):
    """A run's settings. A section may be given as a dict, which changes only the settings that it names."""

    ONLY_WITH = {
        **dict.fromkeys(("learner.table_rate", "learner.table_memory"), _PATTERNS),
        **dict.fromkeys(("learner.sparsity", "learner.share_weights"), _MLP),
        **dict.fromkeys(
            ("search.precision", "play.precision"), ("network.architecture", ("patterns", "mlp"))
        ),
        "selfplay.min_visits": ("search.algorithm", ("best-first",)),
        "selfplay.temperature": ("search.algorithm", ("best-first", "puct")),
    }

    version: Literal[3] = 3
    """The version of this file format."""
    rules: str = "standard"
    """The rule set, as `--rules` takes it."""
    seed: int = Field(default=0, ge=0, le=2**32 - 1)
    """Seeds the weights, the games and the order of learning."""
    minutes: float | None = Field(default=None, gt=0, le=1_000_000)
    """Stop after this long, without compilation and the first and last evaluations. With no limit: 10."""
    iterations: int | None = Field(default=None, ge=1, le=99_999_999)
    """Stop after this many iterations. Without `minutes`, a run on the CPU is exactly repeatable."""
    workers: int | None = Field(default=None, ge=0, le=1024)
    """Processes that play. Default: one for each core. With 0, everything runs in the calling process."""
    device: Device = "cpu"
    """Where the learner runs. `auto` takes a GPU if there is one."""
    network: NetworkSettings = NetworkSettings()
    selfplay: SelfPlaySettings = SelfPlaySettings()
    search: SearchSettings = SearchSettings(sims=2, optimism=0.2, prior_weight=0, prune=0.1, caution=0)
    """The search in self-play."""
    play: SearchSettings = SearchSettings(sims=340)
    """The search that checkpoints carry, and use in matches. Its discount is the one that they learned."""
    learner: LearnerSettings = LearnerSettings()
    evaluation: EvaluationSettings = EvaluationSettings()
    custom: dict[str, CustomValue] = {}
    """A researcher's own settings, which every part of the loop can read."""

    @model_validator(mode="before")
    @classmethod
    def _sections_keep_their_defaults(cls, data: Any) -> Any:
        for name, field in cls.model_fields.items():
            if (
                isinstance(field.default, Settings)
                and isinstance(data, dict)
                and isinstance(data.get(name), dict)
            ):
                data = data | {name: field.default.model_dump(exclude_unset=True) | data[name]}
        return data

    def unused(self) -> dict[str, str]:
        return super().unused() | {"play.discount": "training, since a checkpoint plays with search.discount"}

    @model_validator(mode="after")
    def _method_fits(self) -> Self:
        if self.search.sims < (least := 1 if self.search.algorithm == "best-first" else 2):
            raise ValueError(f"search.sims must be at least {least}, or self-play has nothing to teach")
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


def checkpoint_count(config: TrainConfig) -> int:
    return config.evaluation.checkpoints or min(10, math.ceil(config.minutes or 10))
