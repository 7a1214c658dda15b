"""What every kind of model gives back."""

from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Literal, Protocol, Self

import numpy as np

from nnclass.data.design import Design
from nnclass.data.stored import Node
from nnclass.notices import Notice

type Records = list[dict[str, Any]]
type RecordKind = Literal[
    "coefficients",
    "equation",
    "fit",
    "joint_tests",
    "contrasts",
    "curves",
    "characteristics",
    "rows",
    "loss",
    "members",
    "sweep",
    "importance",
    "effects",
    "predictors",
    "sites",
    "optimism",
    "instability",
    "shift",
    "changes",
    "recalibration",
]
type TermRole = Literal["intercept", "effect", "spline", "interaction"]


class Model(Protocol):
    kind: ClassVar[str]

    def log_probabilities(self, design: Design) -> np.ndarray:
        """float64 (rows, classes), in class order."""

    def dump(self) -> Node: ...

    @classmethod
    def load(cls, node: Node) -> Self: ...


@dataclass(frozen=True)
class SizeGuideline:
    """How many rows an unregularised model wants, and what to say if it has fewer."""

    rows: int
    advice: str
    is_rileys: bool = False


NETWORK_ROWS_PER_PARAMETER = 25  # The article's guideline.


@dataclass(frozen=True)
class PartSize:
    """The size of one model that is not made of others."""

    model: str
    rows: int
    parameters: int | None
    guideline: SizeGuideline | None  # None for a regularised model.
    part: str = ""


@dataclass
class FittedModel:
    model: Model
    description: str
    parameters: int | None  # None where a count would mean nothing.
    sizes: list[PartSize] = field(default_factory=list)
    # Rows of CSV files. Their `part` says which model in the tree each is from.
    records: dict[RecordKind, Records] = field(default_factory=dict)
    term_roles: list[TermRole] = field(default_factory=list)  # One for each coefficient's record.
    notices: list[Notice] = field(default_factory=list)
    gains: np.ndarray | None = None  # Of trees: the fall in training loss that each variable gave.

    @classmethod
    def single(cls, model: Model, size: PartSize) -> Self:
        return cls(model, size.model, size.parameters, [size])

    def adopt(self, child: FittedModel, part: str) -> None:
        """Report all that a model within this one does."""
        self.adopt_sizes(child, part)
        self.adopt_records(child, part, *child.records)
        self.adopt_notices(child, part)
        self.term_roles += child.term_roles

    def adopt_sizes(self, child: FittedModel, part: str) -> None:
        self.sizes += [replace(size, part=_nested(part, size.part)) for size in child.sizes]

    def adopt_records(self, child: FittedModel, part: str, *kinds: RecordKind) -> None:
        for kind in kinds:
            for record in child.records.get(kind, []):
                placed = record | {"part": _nested(part, record.get("part"))}
                self.records.setdefault(kind, []).append(placed)

    def adopt_notices(self, child: FittedModel, part: str) -> None:
        told = {notice.topic for notice in self.notices}
        placed = (notice.within(part) for notice in child.notices)
        self.notices += [notice for notice in placed if notice.topic not in told]


def total_parameters(parts: list[FittedModel]) -> int | None:
    counts = [part.parameters for part in parts if part.parameters is not None]
    return sum(counts) if len(counts) == len(parts) else None


def _nested(outer: str, inner: str | None) -> str:
    return ": ".join(filter(None, [outer, inner]))
