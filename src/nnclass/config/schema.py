"""A whole config."""

import math
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, ConfigDict, Field, field_validator, model_validator

from nnclass import limits
from nnclass.config.base import Count, NonNegative, Positive, Section, Seed, as_list
from nnclass.config.datasets import DEFAULT_TEST_FRACTION, DatasetSpec, SplitSpec
from nnclass.config.models import AutoSpec, ModelSpec, Scaling

_DECIDE_DEFAULTS = (
    "kind",
    "optimizer",
    "step_size",
    "activation",
    "batch_size",
    "iterations",
    "epochs",
    "combine",
)

type FigureFormat = Literal["png", "svg", "pdf"]
type FigureFormats = Annotated[list[FigureFormat], BeforeValidator(as_list), Field(min_length=1)]


class SweepSpec(Section):
    """Beside these two keys, each dotted config key with the values to try."""

    model_config = ConfigDict(extra="allow")
    sample: Count | None = None
    folds: int = Field(5, ge=2, le=100)

    @property
    def grid(self) -> dict[str, list[Any]]:
        return self.model_extra or {}

    @property
    def grid_size(self) -> int:
        return math.prod(len(values) for values in self.grid.values())

    @property
    def size(self) -> int:
        return min(self.sample or self.grid_size, self.grid_size)

    @model_validator(mode="after")
    def _is_a_grid(self) -> Self:
        if not self.grid:
            raise ValueError("a sweep needs a key and its values, such as `model.l2: [0, 0.001]`.")
        for key, values in self.grid.items():
            if key != "scaling" and key.split(".")[0] != "model":
                raise ValueError(f"{key!r} cannot be swept. Use `scaling` or a key under `model.`.")
            if not isinstance(values, list) or not values:
                raise ValueError(f"{key!r} needs a list of values, such as [0, 0.001].")
        limits.enforce(
            self.size, limits.SWEEP_POINTS, "sweep points", "Shorten the lists, or set `sample`."
        )
        return self


class DecisionSpec(Section):
    threshold: Annotated[float, Field(gt=0, lt=1)] | None = None
    weights: dict[str, Positive] | Literal["balanced"] | None = None
    costs: dict[str, dict[str, NonNegative]] | None = None

    @field_validator("weights", mode="before")
    @classmethod
    def _known_form(cls, weights: Any) -> Any:
        if weights not in (None, "balanced") and not isinstance(weights, dict):
            raise ValueError("give `balanced`, or a weight for each class: {LABEL: 2}.")
        return weights

    @model_validator(mode="after")
    def _one_rule(self) -> Self:
        if sum(value is not None for value in (self.threshold, self.weights, self.costs)) != 1:
            raise ValueError("give exactly one of `threshold`, `weights` and `costs`.")
        return self


class DecisionOnly(Section):
    decision: DecisionSpec | None


class TrainingOnly(Section):
    seed: Seed
    scaling: Scaling
    model: ModelSpec


class Config(Section):
    seed: Seed = 1
    dataset: DatasetSpec
    split: SplitSpec = Field(default_factory=SplitSpec)
    scaling: Scaling = "robust"
    model: ModelSpec = Field(default_factory=AutoSpec)
    sweep: SweepSpec | None = None
    decision: DecisionSpec | None = None
    subgroup: str | None = None
    explain: bool = False
    figures: FigureFormats = Field(default_factory=lambda: list[FigureFormat](["png"]))
    stability: Annotated[Count, Field(ge=2, le=10_000)] | None = None

    @model_validator(mode="after")
    def _complete(self) -> Self:
        split = self.split
        if split.time and getattr(self.dataset, "extra_train", None):
            raise ValueError(
                "`extra_train` cannot join `split.time`: its rows may come after the test rows."
            )
        if split.time and self.dataset.kind == "simulated":
            raise ValueError("simulated rows have no time. Remove `split.time`.")
        if not split.methods and self.dataset.kind != "simulated":
            split.fill("test_fraction", DEFAULT_TEST_FRACTION)
        limits.enforce(
            self.fits, limits.FITS, "fits", "Use fewer folds, repeats, members or points."
        )
        return self

    @property
    def fits(self) -> int:
        fits = self.model.fits * (
            1 + (self.split.folds or 0) * self.split.repeats + (self.stability or 0)
        )
        return fits * (1 + self.sweep.size * self.sweep.folds if self.sweep else 1)

    @property
    def files(self) -> dict[tuple[str, str], Path]:
        """The data files that this config names, by section and key."""
        return {
            (section, key): value
            for section in ("dataset", "split")
            for key, value in getattr(self, section)
            if isinstance(value, Path)
        }

    def value_of(self, dotted_key: str) -> Any:
        """None for a key that this kind of dataset lacks."""
        value: Any = self
        for key in dotted_key.split("."):
            value = getattr(value, key, None)
        return value

    def as_tree(self) -> dict[str, Any]:
        """Plain data with every default filled in, but for those that each sweep point decides."""
        options: dict[str, Any] = {"mode": "json", "by_alias": True, "exclude_none": True}
        tree = self.model_dump(**options)
        if self.sweep and any(key.endswith(_DECIDE_DEFAULTS) for key in self.sweep.grid):
            tree["model"] = {"kind": self.model.kind} | self.model.model_dump(
                exclude_unset=True, **options
            )
        return tree
