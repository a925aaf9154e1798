"""The settings that a checkpoint carries: its network's shape, and how it searches."""

from collections.abc import Iterable, Mapping
from operator import attrgetter
from typing import Any, ClassVar, Literal, Self, TypeVar

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)

from ..support.errors import InputError, suggestion

MAX_SIMULATIONS = 200_000


class Settings(BaseModel):
    """A section of settings. `ONLY_WITH` has those that apply only with certain values of another."""

    ONLY_WITH: ClassVar[dict[str, tuple[str, tuple[Any, ...]]]] = {}
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True)

    @field_validator("*", mode="before")
    @classmethod
    def _no_truth_value_for_a_number(cls, value: Any, info: ValidationInfo) -> Any:
        if isinstance(value, bool) and cls.model_fields[info.field_name or ""].annotation is not bool:
            raise ValueError("this is not a true-or-false setting")
        return value

    def unused(self) -> dict[str, str]:
        """The settings that do nothing here, by dotted key, each with the setting that is the reason."""
        found: dict[str, str] = {}
        for name, section in self:
            if isinstance(section, Settings):
                found |= {f"{name}.{key}": f"{name}.{reason}" for key, reason in section.unused().items()}
        for key, (other, values) in self.ONLY_WITH.items():
            if (value := attrgetter(other)(self)) not in values:
                found[key] = f"{other} = {str(value).lower()}"
        return found

    def refuse_unused(self, named: Iterable[str], source: str) -> None:
        unused = self.unused()
        for key in (key for key in named if key in unused):
            raise InputError(f"{source}: {key} does not apply with {unused[key]}. Leave it out.")


class NetworkSettings(Settings):
    architecture: str = "patterns"
    """The trunk: `patterns`, `mlp`, `conv`, or a name given to `register_architecture`."""
    width: int = Field(default=128, ge=1, le=2048)
    """Units in a table's row for `patterns` (a multiple of 64) or a layer of `mlp`, or channels of `conv`."""
    blocks: int = Field(default=1, ge=0, le=32)
    """Pairs of layers: of 32 units above the value table of `patterns`, and residual in the others."""
    sides: Literal["shared", "separate"] = "shared"
    """One network for both sides, or one for the goats' turns and another for the tigers'."""
    heads: str = ""
    """Auxiliary heads: names given to `register_head`, separated by commas. Play does not use them."""

    @field_validator("heads", mode="before")
    @classmethod
    def _as_one_text(cls, heads: Any) -> Any:
        names = heads.replace(",", " ").split() if isinstance(heads, str) else heads
        are_names = isinstance(names, list | tuple) and all(isinstance(name, str) for name in names)
        return ",".join(sorted(set(names))) if are_names else heads

    @model_validator(mode="after")
    def _patterns_fit_the_kernels(self) -> Self:
        if self.architecture == "patterns" and (self.width % 64 or not self.blocks):
            raise ValueError("the architecture `patterns` needs a width of 64, 128, ... and 1 or more blocks")
        return self


_BEST_FIRST, _GUMBEL, _PUCT = ("best-first",), ("gumbel",), ("puct",)


class SearchSettings(Settings):
    ONLY_WITH = {
        **dict.fromkeys(
            ("optimism", "prior_weight", "prune", "caution", "softness"), ("algorithm", _BEST_FIRST)
        ),
        **dict.fromkeys(("keep", "prior_temperature", "proofs"), ("algorithm", _GUMBEL + _PUCT)),
        **dict.fromkeys(("considered", "value_scale", "value_floor"), ("algorithm", _GUMBEL)),
        **dict.fromkeys(("exploration", "noise_alpha", "noise_share"), ("algorithm", _PUCT)),
    }

    sims: int = Field(default=320, ge=0, le=MAX_SIMULATIONS)
    """Simulations a move, each of which expands one node. 0 plays the bare policy."""
    algorithm: Literal["best-first", "gumbel", "puct"] = "best-first"
    """Best-first minimax; or MCTS, with Gumbel's sequential halving or AlphaZero's PUCT."""
    discount: float = Field(default=0.994, gt=0, le=1)
    """A result counts this much less for each ply of waiting, so that the winning side makes progress."""
    precision: Literal["int16", "float32"] = "int16"
    """Of the weights of an `mlp`, or the tables of `patterns` that are 128, 256, ... wide. int16 is faster,
    and moves a logit by about a hundredth."""
    graph: bool = True
    """Paths that reach the same position share a node. Otherwise the search is a plain tree."""
    optimism: float = Field(default=0.1, ge=0, le=100)
    """The weight of the exploration bonus, which favours moves with few visits."""
    prior_weight: float = Field(default=0.5, ge=0, le=1)
    """The share of the exploration bonus that depends on the move's prior."""
    prune: float = Field(default=0.1, ge=0, le=1)
    """A new node's moves are not valued yet if their prior is below this share of its highest."""
    caution: float = Field(default=0.2, ge=0, le=100)
    """The move played has the highest value - caution / sqrt(1 + its visits)."""
    softness: float = Field(default=0.07, ge=0.001, le=100)
    """The temperature of the softmax that turns the moves' values into the search's policy."""
    keep: int = Field(default=4, ge=0, le=64)
    """A graph is kept from move to move until it holds about this many searches, and then begun afresh."""
    prior_temperature: float = Field(default=3.0, ge=0.1, le=100)
    """The policy's logits are divided by this. Above 1, the search can more easily overrule the network."""
    proofs: bool = True
    """Back up proven wins and losses exactly, and stop searching below them."""
    considered: int = Field(default=16, ge=1, le=128)
    """The moves at the root that enter sequential halving."""
    value_scale: float = Field(default=0.1, gt=0, le=100)
    """The weight of values against the prior (the paper's c_scale)."""
    value_floor: float = Field(default=0.1, gt=0, le=2)
    """A node's values are rescaled to their own range, taken to be at least this."""
    exploration: float = Field(default=1.25, gt=0, le=100)
    """The weight of the prior against values (c_puct)."""
    noise_alpha: float = Field(default=0.5, ge=0.01, le=100)
    """In self-play: the concentration of the root's Dirichlet noise."""
    noise_share: float = Field(default=0.25, ge=0, le=1)
    """In self-play: the share of the root's prior that the noise replaces."""


class AgentOptions(SearchSettings):
    """What may follow a network's name: its search settings, and two that no checkpoint carries."""

    ms: int | None = Field(default=None, ge=1, le=3_600_000)
    """Think for this many milliseconds a move, or until `sims` if that is given too."""
    temperature: float = Field(default=0.0, ge=0, le=1000)
    """Sample the move from the search's policy raised to 1 / temperature. 0 plays the best."""


def agent_options(search: SearchSettings, options: Mapping[str, Any], source: str) -> AgentOptions:
    """A checkpoint's search with a user's options. Only those count as set, in `model_fields_set`."""
    settings = validate(AgentOptions, {**search.model_dump(), **options}, source)
    for key in options.keys() & {"noise_alpha", "noise_share"}:
        raise InputError(f"{source}: a checkpoint has no option {key!r}, which is for self-play. Remove it.")
    settings.refuse_unused(options, source)
    return AgentOptions.model_construct(set(options), **dict(settings))


Model = TypeVar("Model", bound=Settings)


def validate(model: type[Model], data: Any, source: str) -> Model:
    """`data` as `model`, or an error that names `source` and the first setting at fault."""
    try:
        return model.model_validate(data)
    except ValidationError as error:
        problem = error.errors()[0]
        key = ".".join(map(str, problem["loc"]))
        if problem["type"] == "extra_forbidden":
            keys = setting_names(model)
            misplaced = [name for name in keys if name.split(".")[-1] == problem["loc"][-1]]
            inside = next(iter(problem["input"]), "") if isinstance(problem["input"], dict) else ""
            hint = suggestion(misplaced[0] if misplaced else f"{key}.{inside}".rstrip("."), keys)
            raise InputError(f"{source}: unknown setting {key!r}. {hint}") from None
        message = problem["msg"].removeprefix("Value error, ").rstrip(".")
        where = f"{key} = {str(problem['input'])[:60]}: " if key else ""
        raise InputError(f"{source}: {where}{message}.") from None


def setting_names(model: type[Settings]) -> list[str]:
    """Every key of `model`, dotted where it is in a section."""
    names = []
    for name, field in model.model_fields.items():
        if isinstance(field.default, Settings):
            names += [f"{name}.{inner}" for inner in setting_names(type(field.default))]
        else:
            names.append(name)
    return names
