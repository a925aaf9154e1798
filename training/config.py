"""Every setting of a training run. The defaults are the `default` preset."""

from typing import Literal, Self

from pydantic import Field, model_validator

from ..agents.settings import NetworkSettings, SearchSettings, Settings

CONFIG_VERSION = 1


class SelfPlaySettings(Settings):
    games: int = Field(256, ge=1, le=65_536)
    """Games that a thread plays side by side. This is also the network's largest batch."""
    threads: int | None = Field(None, ge=1, le=1024)
    """Search threads in a shard. Default: 1 on a CPU; with a GPU, enough for the workers to fill the cores."""
    shards: int | None = Field(None, ge=1, le=4096)
    """Shards in an iteration. Default: one for each worker."""
    lag: int = Field(1, ge=0, le=8)
    """Iterations by which self-play's weights trail the learner's. At 0 the two take turns."""
    max_plies: int = Field(60, ge=1, le=10_000)
    """A game is cut off here, and the search's value stands in for its result."""
    random_starts: float = Field(0.3, ge=0, le=1)
    """The share of games that start from pieces scattered at random."""
    replay_starts: float = Field(0.5, ge=0, le=1)
    """The share that start from a position in the replay buffer. The rest begin at the beginning."""
    restart_candidates: int = Field(4, ge=1, le=256)
    """A replay start is the one of this many on which the network's value was furthest from its target."""
    random_moves: int = Field(3, ge=0, le=100)
    """Up to this many random moves are made before a game's search takes over."""
    td_lambda: float = Field(0.6, ge=0, le=1)
    """A value target is the search's value (0), the game's result (1), or TD(lambda) between them."""

    @model_validator(mode="after")
    def _shares_fit(self) -> Self:
        if self.random_starts + self.replay_starts > 1 + 1e-9:
            raise ValueError("random_starts and replay_starts add up to more than 1")
        return self


class LearnerSettings(Settings):
    batch_size: int = Field(1024, ge=2, le=262_144)
    """Samples in a gradient step."""
    reuse: float = Field(2.0, gt=0, le=1000)
    """Samples drawn for learning, for each one that self-play adds."""
    learning_rate: float = Field(0.003, gt=0, le=10)
    """The peak. It falls in a straight line to a twentieth of this by the end of the run."""
    weight_decay: float = Field(0.02, ge=0, le=10)
    """Decoupled, as in AdamW."""
    value_weight: float = Field(2.0, ge=0, le=1000)
    """The weight of the value loss against the policy loss."""
    averaging: float = Field(0.95, ge=0, lt=1)
    """Self-play and checkpoints use a moving average of the weights, which keeps this share at each step."""
    buffer: int = Field(600_000, ge=1, le=1_000_000_000)
    """The most samples that the replay buffer holds, at 128 bytes each in memory and on disk."""
    window: float = Field(0.3, gt=0, le=1)
    """Learning draws on the newest samples: this share of all so far, up to `buffer`."""


class EvaluationSettings(Settings):
    checkpoints: int = Field(10, ge=1, le=10_000)
    """Checkpoints written and evaluated in a run, evenly spaced."""
    keep: int = Field(50, ge=1)
    """The newest checkpoints that stay on disk. The best one always does."""
    opponent: str = "minimax:depth=4"
    """The agent that each checkpoint plays, which is also the zero of the ratings."""
    games: int = Field(32, ge=0, le=100_000, multiple_of=2)
    """Games in each of a checkpoint's matches. 0 plays none."""
    sims: int = Field(50, ge=0, le=100_000)
    """Simulations a move in those matches."""
    positions: int = Field(400, ge=0, le=4000)
    """Critical positions that each checkpoint is graded on; the last is graded on all. 0 grades none."""


class TrainConfig(Settings):
    version: Literal[1] = 1
    """The version of this file format."""
    rules: str = "standard"
    """As `--rules` takes them."""
    seed: int = Field(0, ge=0, le=2**32 - 1)
    """Seeds the weights, the games and the order of learning."""
    minutes: float | None = Field(None, gt=0, le=1_000_000)
    """Stop after this long, not counting compilation and the last evaluation. With no limit at all: 10."""
    iterations: int | None = Field(None, ge=1, le=99_999_999)
    """Stop after this many iterations. Without `minutes`, the run is exactly repeatable."""
    workers: int | None = Field(None, ge=1, le=1024)
    """Self-play processes. Default: one for each core."""
    device: Literal["auto", "cpu", "cuda", "mps"] = "cpu"
    """Where the network runs. `auto` takes a GPU if there is one."""
    network: NetworkSettings = NetworkSettings()
    selfplay: SelfPlaySettings = SelfPlaySettings()
    search: SearchSettings = SearchSettings(sims=32)
    """The search in self-play."""
    play: SearchSettings = SearchSettings()
    """The search that checkpoints carry, and use in matches."""
    learner: LearnerSettings = LearnerSettings()
    evaluation: EvaluationSettings = EvaluationSettings()

    @model_validator(mode="after")
    def _search_improves(self) -> Self:
        if self.search.sims < 2:
            raise ValueError("search.sims must be at least 2, or self-play has nothing to teach")
        return self
