"""The `model` section."""

import re
from collections.abc import Callable
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Discriminator,
    Field,
    Tag,
    field_validator,
    model_serializer,
    model_validator,
)

from nnclass import limits
from nnclass.config.base import Count, Name, Names, NonNegative, Positive, Section, Share, as_list

type Scaling = Literal["robust", "standard", "minmax", "none"]
type Knots = Annotated[int, Field(ge=3, le=12)]
type KnotPlace = Annotated[float, AfterValidator(_within_reach)]
type Penalty = Annotated[float, Field(ge=0, le=limits.PENALTY)]
type KnotPlaces = Annotated[list[KnotPlace], Field(max_length=12)]
type Units = Annotated[int, Field(ge=1, le=limits.UNITS)]
type Steps = Annotated[Count, Field(le=limits.ITERATIONS)]

DEFAULT_STEP_SIZES = {"gd": 0.1, "momentum": 0.03, "adam": 0.003}
DEFAULT_ITERATIONS = {"gd": 10_000, "momentum": 3_000, "adam": 1_000, "lbfgs": 500}
DEFAULT_EPOCHS = 50
DEFAULT_MOMENTUM = 0.9
DEFAULT_BLEND_FOLDS = 5
SWITCHES = "early_stopping", "embedding"  # Sections that `true` turns on.
TRUTHS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_FIRST_ORDER_ONLY = ("step_size", "batch_size", "epochs", "dropout", "weight_decay", "averaging")


def _switch(value: Any) -> Any:
    """Lets `true` turn on a section with its defaults, and `false` turn it off."""
    if value is None or isinstance(value, dict | Section):
        return value
    if str(value).lower() not in TRUTHS:
        raise ValueError("give `true`, `false` or `key: value` pairs.")
    return {} if TRUTHS[str(value).lower()] else None


def _layers(value: Any) -> Any:
    if value == "guideline":
        return value
    if isinstance(value, dict) or (isinstance(value, str) and not value.isdecimal()):
        raise ValueError("give a list of units such as [8, 4], [] for none, or `guideline`.")
    return as_list(value)


def _within_reach(knot: float) -> float:
    """A spline cubes its distance from each knot."""
    if abs(knot) > limits.KNOT:
        raise ValueError(f"a knot must lie within ±{limits.KNOT:g}.")
    return knot


def _form_of_splines(value: Any) -> str:
    """Choosing the form first keeps an error to the one that was meant."""
    if isinstance(value, dict):
        return "by column"
    text = str(value).lower()
    if text in TRUTHS or text == "0":
        return "switch"
    return "count" if re.match(r"[-+]?[\d.]+(e\d+)?$", text) else "columns"


type KnotsOrPlaces = Annotated[
    Annotated[Knots, Tag("count")] | Annotated[KnotPlaces, Tag("places")],
    Discriminator(lambda value: "places" if isinstance(value, list) else "count"),
]
type Splines = Annotated[
    Annotated[bool, Tag("switch")]
    | Annotated[Knots, Tag("count")]
    | Annotated[Names, Tag("columns")]
    | Annotated[dict[str, KnotsOrPlaces], Tag("by column")],
    Discriminator(_form_of_splines),
]


class LogisticSpec(Section):
    kind: Literal["logistic"] = "logistic"
    separation: Literal["firth", "keep"] = "firth"
    splines: Splines = False
    interactions: list[list[str]] = Field(default_factory=list)
    l2: Penalty = 0.0

    @field_validator("interactions", mode="before")
    @classmethod
    def _pairs(cls, pairs: Any) -> Any:
        if not isinstance(pairs, list) or not all(
            isinstance(pair, list) and len(pair) == 2 and pair[0] != pair[1] for pair in pairs
        ):
            raise ValueError("give pairs of different columns, such as [[age, sex]].")
        if len({frozenset(map(str, pair)) for pair in pairs}) < len(pairs):
            raise ValueError("a pair is given twice.")
        return pairs

    @field_validator("splines")
    @classmethod
    def _rising_knots(cls, splines: Any) -> Any:
        for name, knots in splines.items() if isinstance(splines, dict) else ():
            if isinstance(knots, list) and (len(knots) < 3 or knots != sorted(set(knots))):
                raise ValueError(f"the knots of {name!r} must be three or more rising numbers.")
        return splines

    @property
    def fits(self) -> int:
        return 1


class EarlyStoppingSpec(Section):
    fraction: float = Field(0.2, gt=0, le=0.5)
    patience: Count = 10
    folds: int | None = Field(None, ge=2, le=100)

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        if self.folds and self.fraction != type(self).model_fields["fraction"].default:
            raise ValueError("`folds` and `fraction` both choose the validation rows. Keep one.")
        return self


class EmbeddingSpec(Section):
    bins: int = Field(16, ge=0, le=1024)
    splits: int = Field(0, ge=0, le=256)
    exact: int = Field(0, ge=0, lt=2**31)
    exact_dropout: float = Field(0.0, ge=0, le=0.9999)
    curve_rate: Positive = 1.0
    level_rate: Positive = 1.0
    exact_rate: Positive = 1.0


class NetworkSpec(Section):
    kind: Literal["network"] = "network"
    hidden: Annotated[
        Annotated[list[Units], Field(max_length=limits.LAYERS)] | Literal["guideline"],
        BeforeValidator(_layers),
    ] = Field(default_factory=lambda: [8])
    activation: Literal["sigmoid", "centred_sigmoid", "tanh", "relu", "silu"] = "centred_sigmoid"
    optimizer: Literal["auto", "gd", "momentum", "adam", "lbfgs"] = "auto"
    step_size: Positive | None = None
    iterations: Steps | None = None
    epochs: Steps | None = None
    batch_size: Count | None = None
    schedule: Literal["constant", "linear", "cosine", "one_cycle"] = "constant"
    momentum: Share = DEFAULT_MOMENTUM
    l2: Penalty = 0.0
    weight_decay: NonNegative = 0.0
    dropout: float = Field(0.0, ge=0, le=0.95)
    selection: NonNegative = 0.0
    averaging: Share = 0.0
    early_stopping: Annotated[EarlyStoppingSpec | None, BeforeValidator(_switch)] = None
    restarts: int = Field(1, ge=1, le=1000)
    init: Literal["uniform", "fan_in"] | None = None
    inputs: Literal["scaled", "squashed", "ranks"] = "scaled"
    input_gain: Positive = 1.0
    embedding: Annotated[EmbeddingSpec | None, BeforeValidator(_switch)] = None

    @property
    def fits(self) -> int:
        folds = self.early_stopping.folds if self.early_stopping else None
        return self.restarts * (folds or (DEFAULT_BLEND_FOLDS if self.optimizer == "auto" else 1))

    @property
    def has_momentum(self) -> bool:
        return self.optimizer not in ("gd", "lbfgs")

    @property
    def stated(self) -> dict[str, Any]:
        """The keys that the config gives."""
        return {
            key: getattr(self, key)
            for key in type(self).model_fields
            if key in self.model_fields_set
        }

    @model_serializer(mode="wrap")
    def _without_open_settings(self, dump: Callable[[Any], dict[str, Any]]) -> dict[str, Any]:
        """Under `auto`, the rest depend on the table."""
        tree = dump(self)
        if self.optimizer != "auto":
            return tree
        return {"kind": self.kind} | {
            key: False if value is None and key in SWITCHES else tree.get(key)
            for key, value in self.stated.items()
            if value is not None or key in SWITCHES
        }

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if self.iterations and self.epochs:
            raise ValueError("`iterations` and `epochs` both set the length of training. Keep one.")
        if self.optimizer == "lbfgs":
            unused = [name for name in _FIRST_ORDER_ONLY if getattr(self, name)]
            if self.schedule != "constant":
                unused.append("schedule")
            if self.embedding and self.embedding.exact_dropout:
                unused.append("exact_dropout")
            if unused:
                raise ValueError(f"lbfgs takes its own full-batch steps. Remove `{unused[0]}`.")
        if self.embedding and self.hidden == "guideline":
            raise ValueError("the size guideline is for networks with no `embedding`. Give sizes.")
        if "optimizer" not in self.model_fields_set and (self.step_size or self.iterations):
            if self.stated.get("momentum"):
                raise ValueError(
                    "`step_size` or `iterations` with no `optimizer` means plain descent, which "
                    "has no `momentum`. Add `optimizer: momentum`, or remove `momentum`."
                )
            self.__dict__["optimizer"] = "gd"
        if self.optimizer == "auto":
            return self
        if self.selection and self.optimizer != "adam":
            raise ValueError("`selection` is scaled for Adam. Set `optimizer: adam`, or remove it.")
        as_published = self.optimizer == "gd" and self.activation.endswith("sigmoid")
        self.fill("init", "uniform" if as_published else "fan_in")
        self.fill("step_size", DEFAULT_STEP_SIZES.get(self.optimizer))
        if self.batch_size and not self.iterations:
            self.fill("epochs", DEFAULT_EPOCHS)
        if not self.epochs:
            self.fill("iterations", DEFAULT_ITERATIONS[self.optimizer])
        return self


class TreesSpec(Section):
    kind: Literal["trees"] = "trees"
    step_size: float = Field(0.1, gt=0, le=1)
    iterations: Steps = 5000
    patience: Count = 20
    leaves: int | None = Field(None, ge=2, le=4096)
    leaf_rows: Count | None = None
    row_fraction: float = Field(0.8, gt=0, le=1)
    column_fraction: float = Field(0.3, gt=0, le=1)
    l2: Penalty = 0.01
    random_cuts: bool = False
    folds: int = Field(5, ge=2, le=100)

    @property
    def fits(self) -> int:
        return self.folds


class StageSpec(Section):
    label: Name = Field(alias="class")
    model: ModelSpec


class ChainSpec(Section):
    kind: Literal["chain"] = "chain"
    stages: list[StageSpec] = Field(min_length=1, max_length=limits.CLASSES)

    @property
    def fits(self) -> int:
        return sum(stage.model.fits for stage in self.stages)


class EnsembleSpec(Section):
    kind: Literal["ensemble"] = "ensemble"
    members: list[ModelSpec] = Field(min_length=1)
    folds: int | None = Field(None, ge=2, le=100)
    seeds: int = Field(1, ge=1, le=1000)
    combine: Literal["average", "blend"] = "average"

    @property
    def fits(self) -> int:
        return sum(member.fits for member in self.members) * (self.folds or 1) * self.seeds

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if self.combine == "blend":
            self.fill("folds", DEFAULT_BLEND_FOLDS)
        return self


class AutoSpec(Section):
    kind: Literal["auto"] = "auto"
    trees: bool = True

    @property
    def fits(self) -> int:
        return 90  # At most nine members, in ten folds.


type ModelSpec = Annotated[
    LogisticSpec | NetworkSpec | TreesSpec | ChainSpec | EnsembleSpec | AutoSpec,
    Field(discriminator="kind"),
]
