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
from nnclass.config.keys import SWITCHES, TRUTHS

type Scaling = Literal["robust", "standard", "minmax", "none"]
type Knots = Annotated[int, Field(ge=FEWEST_KNOTS, le=MOST_KNOTS)]
type KnotPlace = Annotated[float, AfterValidator(_within_reach)]
type Penalty = Annotated[float, Field(ge=0, le=limits.PENALTY)]
type KnotPlaces = Annotated[list[KnotPlace], Field(max_length=MOST_KNOTS)]
type Units = Annotated[int, Field(ge=1, le=limits.UNITS)]
type Steps = Annotated[Count, Field(le=limits.ITERATIONS)]

DEFAULT_STEP_SIZES = {"gd": 0.1, "momentum": 0.03, "adam": 0.003}
DEFAULT_ITERATIONS = {"gd": 10_000, "momentum": 3_000, "adam": 1_000, "lbfgs": 500}
DEFAULT_EPOCHS = 50
DEFAULT_MOMENTUM = 0.9
DEFAULT_BLEND_FOLDS = 5
FEWEST_KNOTS = 3
MOST_KNOTS = 12
_MOST_AUTO_FITS = 90  # Nine members, in ten folds.
_FIRST_ORDER_ONLY = ("step_size", "batch_size", "epochs", "dropout", "weight_decay", "averaging")


def _switch(value: Any) -> Any:
    """Let `true` turn on a section with its defaults, and `false` turn it off."""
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
    """Refuse a knot so far out that a spline, which cubes its distance, would overflow."""
    if abs(knot) > limits.KNOT:
        raise ValueError(f"a knot must lie within ±{limits.KNOT:g}.")
    return knot


def _form_of_splines(value: Any) -> str:
    """The tag of the form that `splines` is written in, so that an error is about that form."""
    if isinstance(value, dict):
        return "by column"
    text = str(value).lower()
    if text in TRUTHS or text == "0":
        return "switch"
    return "count" if re.match(r"[-+]?[\d.]+(e\d+)?$", text) else "columns"


def _is_pair(value: Any) -> bool:
    return isinstance(value, list) and len(value) == 2 and value[0] != value[1]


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


def _checked_pairs(pairs: Any) -> Any:
    if not isinstance(pairs, list) or not all(map(_is_pair, pairs)):
        raise ValueError("give pairs of different columns, such as [[age, sex]].")
    if len({frozenset(map(str, pair)) for pair in pairs}) < len(pairs):
        raise ValueError("a pair is given twice.")
    return pairs


class LogisticSpec(Section):
    """Logistic regression. Like every model's spec, it counts the `fits` that training takes."""

    kind: Literal["logistic"] = "logistic"
    separation: Literal["firth", "keep"] = "firth"
    splines: Splines = False
    interactions: list[list[str]] = Field(default_factory=list)
    l2: Penalty = 0.0
    penalty: Literal["auto", "ridge", "lasso"] | None = None
    strength: float | None = Field(None, gt=0, le=limits.PENALTY)
    mix: float | None = Field(None, ge=0, le=1)
    shrink_rare: bool | None = None
    estimator: Literal["binreg"] | None = None

    @model_validator(mode="after")
    def _one_penalty(self) -> Self:
        settings = self.changed("strength", "mix", "shrink_rare")
        if settings and not self.penalty:
            raise ValueError(f"`{settings[0]}` needs a `penalty`: auto, ridge or lasso.")
        if self.estimator and (self.penalty or self.changed("l2", "separation")):
            raise ValueError("`estimator: binreg` takes no `penalty`, `l2` or `separation`.")
        if self.penalty and self.l2:
            raise ValueError(
                "`penalty` and `l2` both set a penalty. Keep one; `strength` fixes a `penalty`'s."
            )
        if self.mix is not None and self.penalty != "auto":
            raise ValueError(
                f"a {self.penalty} has its own `mix`. Use `penalty: auto` for another."
            )
        if self.strength and self.stated_mix is None:
            raise ValueError("`strength` needs a `mix`, or a `penalty` of ridge or lasso.")
        return self

    @field_validator("interactions", mode="before")
    @classmethod
    def _pairs(cls, pairs: Any) -> Any:
        return _checked_pairs(pairs)

    @field_validator("splines")
    @classmethod
    def _rising_knots(cls, splines: Any) -> Any:
        if not isinstance(splines, dict):
            return splines
        for name, knots in splines.items():
            if not isinstance(knots, list):
                continue
            if len(knots) < FEWEST_KNOTS or knots != sorted(set(knots)):
                raise ValueError(f"the knots of {name!r} must be three or more rising numbers.")
        return splines

    @property
    def stated_mix(self) -> float | None:
        """The lasso's share of the `penalty`, or None if that is to be chosen."""
        return {"ridge": 0.0, "lasso": 1.0}.get(self.penalty or "", self.mix)

    @property
    def shrinks_rare(self) -> bool:
        """A stated mix asks for one of glmnet's models, so by default it has glmnet's scaling."""
        return self.stated_mix is None if self.shrink_rare is None else self.shrink_rare

    @property
    def fits(self) -> int:
        return 1


class AdditiveSpec(Section):
    """A curve for each column, and some pairs of columns."""

    kind: Literal["additive"] = "additive"
    pairs: Literal["auto"] | int | list[list[str]] = "auto"

    @field_validator("pairs", mode="before")
    @classmethod
    def _known_form(cls, pairs: Any) -> Any:
        if isinstance(pairs, list):
            limits.enforce(len(pairs), limits.PAIRS, "pairs", "List fewer.")
            return _checked_pairs(pairs)
        if pairs != "auto" and not (str(pairs).isascii() and str(pairs).isdecimal()):
            raise ValueError("give `auto`, a number from 0, or a list such as [[age, sex]].")
        return pairs

    @property
    def fits(self) -> int:
        return 1


class EarlyStoppingSpec(Section):
    """Which validation rows stop a network's training, and how long it waits for a gain."""

    fraction: float = Field(0.2, gt=0, le=0.5)
    patience: Count = 10
    folds: int | None = Field(None, ge=2, le=100)

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        if self.folds and self.changed("fraction"):
            raise ValueError("`folds` and `fraction` both choose the validation rows. Keep one.")
        return self


class EmbeddingSpec(Section):
    """The learned vectors that stand for a network's input columns."""

    bins: int = Field(16, ge=0, le=1024)
    splits: int = Field(0, ge=0, le=256)
    exact: int = Field(0, ge=0, lt=2**31)
    exact_dropout: float = Field(0.0, ge=0, le=0.9999)
    curve_rate: Positive = 1.0
    level_rate: Positive = 1.0
    exact_rate: Positive = 1.0


class NetworkSpec(Section):
    """A feed-forward network, and how it is trained."""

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
        if self.early_stopping and self.early_stopping.folds:
            return self.restarts * self.early_stopping.folds
        if self.optimizer == "auto":
            return self.restarts * DEFAULT_BLEND_FOLDS
        return self.restarts

    @property
    def has_momentum(self) -> bool:
        return self.optimizer not in ("gd", "lbfgs")

    @property
    def stated(self) -> dict[str, Any]:
        """The keys that the config gives, with their values."""
        return {
            key: getattr(self, key)
            for key in type(self).model_fields
            if key in self.model_fields_set
        }

    @model_serializer(mode="wrap")
    def _without_open_settings(self, dump: Callable[[Any], dict[str, Any]]) -> dict[str, Any]:
        """Under `optimizer: auto`, dump only the stated keys. The rest depend on the table."""
        tree = dump(self)
        if self.optimizer != "auto":
            return tree
        stated: dict[str, Any] = {"kind": self.kind}
        for key, value in self.stated.items():
            if value is not None:
                stated[key] = tree.get(key)
            elif key in SWITCHES:
                stated[key] = False
        return stated

    @model_validator(mode="after")
    def _complete(self) -> Self:
        self._refuse_conflicts()
        self._infer_plain_descent()
        if self.optimizer == "auto":
            return self
        if self.selection and self.optimizer != "adam":
            raise ValueError("`selection` is scaled for Adam. Set `optimizer: adam`, or remove it.")
        self._fill_optimizer_defaults()
        return self

    def _refuse_conflicts(self) -> None:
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

    def _infer_plain_descent(self) -> None:
        """A `step_size` or `iterations` with no `optimizer` means `optimizer: gd`."""
        if "optimizer" in self.model_fields_set or not (self.step_size or self.iterations):
            return
        if self.stated.get("momentum"):
            raise ValueError(
                "`step_size` or `iterations` with no `optimizer` means plain descent, which "
                "has no `momentum`. Add `optimizer: momentum`, or remove `momentum`."
            )
        self.__dict__["optimizer"] = "gd"

    def _fill_optimizer_defaults(self) -> None:
        as_published = self.optimizer == "gd" and self.activation.endswith("sigmoid")
        self.fill("init", "uniform" if as_published else "fan_in")
        self.fill("step_size", DEFAULT_STEP_SIZES.get(self.optimizer))
        if self.batch_size and not self.iterations:
            self.fill("epochs", DEFAULT_EPOCHS)
        if not self.epochs:
            self.fill("iterations", DEFAULT_ITERATIONS[self.optimizer])


class TreesSpec(Section):
    """Gradient-boosted trees."""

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
    """One stage of a chain: a class, and the model that tells it from the classes that remain."""

    label: Name = Field(alias="class")
    model: ModelSpec


class ChainSpec(Section):
    """Two-class models in a row, each of which splits off one class."""

    kind: Literal["chain"] = "chain"
    stages: list[StageSpec] = Field(min_length=1, max_length=limits.CLASSES)

    @property
    def fits(self) -> int:
        return sum(stage.model.fits for stage in self.stages)


class EnsembleSpec(Section):
    """Several models whose predictions are averaged or blended."""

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
    """An ensemble whose members are chosen to suit the table."""

    kind: Literal["auto"] = "auto"
    trees: bool = True

    @property
    def fits(self) -> int:
        return _MOST_AUTO_FITS


type ModelSpec = Annotated[
    LogisticSpec | AdditiveSpec | NetworkSpec | TreesSpec | ChainSpec | EnsembleSpec | AutoSpec,
    Field(discriminator="kind"),
]
