"""The rows that a logistic regression needs, by the criteria of Riley and others (2019)."""

import math
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from nnclass.data.fields import RowFields

_SHRINKAGE = 0.9
_OPTIMISM = 0.05
_MARGIN = 0.05
_EXPLAINED = 0.15  # The share of the largest possible R-squared that they advise assuming.


@dataclass(frozen=True)
class Needed:
    parameters: int
    rows: int
    events: int  # In the rarest class.

    def __str__(self) -> str:
        return (
            f"By Riley's criteria, {self.parameters:,} predictor parameters need {self.rows:,} "
            f"rows with {self.events:,} events, if the model explains {_EXPLAINED:.0%} of the "
            "variation."
        )


def independent_share(rows: RowFields) -> float:
    """What each row is worth, as a share of an independent one of equal weight.

    This is one over the design effect of a class's rate, for the class where that is largest.
    """
    weights = rows.weights
    groups = rows.group_codes
    if groups is None:
        return 1.0 if weights is None else 1 / float(np.square(weights).mean())
    weights = np.ones(len(rows)) if weights is None else weights
    count = len(np.unique(groups))
    effects = [1.0]
    for label, rate in enumerate(rows.outcome.class_sizes() / len(rows)):
        if 0 < rate < 1 < count:
            totals = np.bincount(groups, weights * ((rows.labels == label) - rate))
            variance = np.square(totals).sum() * count / (count - 1)
            effects.append(variance / (len(rows) * rate * (1 - rate)))
    return max(1 / max(effects), min(1.0, count / len(rows)) / float(np.square(weights).mean()))


def describe_rows(count: int, rows: RowFields) -> str:
    """So many of these rows, with their worth where that is less."""
    worth = round(count * independent_share(rows))
    if rows.groups is None and rows.weights is None:
        return f"{count:,} rows"
    kind = "weighted rows" if rows.groups is None else "rows"
    if rows.groups is not None:
        kind += f" in {len(rows.groups.unique()):,} groups" if count == len(rows) else " in groups"
    return f"{count:,} {kind}, worth about {worth:,} independent ones"


def criteria(parameters: int, prevalence: float, r_squared: float | None = None) -> list[int]:
    """Rows for little shrinkage, for little optimism in Cox-Snell R-squared, and for the risk."""
    largest = 1 - (prevalence**prevalence * (1 - prevalence) ** (1 - prevalence)) ** 2
    r_squared = r_squared or _EXPLAINED * largest
    shrinkages = _SHRINKAGE, r_squared / (r_squared + _OPTIMISM * largest)
    rows = [parameters / ((each - 1) * math.log(1 - r_squared / each)) for each in shrinkages]
    return [
        math.ceil(each) for each in (*rows, (1.96 / _MARGIN) ** 2 * prevalence * (1 - prevalence))
    ]


def needed_for(parameters: int, class_sizes: np.ndarray) -> Needed:
    """With more than two classes, every pair must have enough of its own."""
    shares = class_sizes[class_sizes > 0] / class_sizes.sum()
    by_pair = (
        max(criteria(parameters, a / (a + b))) / (a + b)
        for a, b in combinations(np.sort(shares)[:8], 2)
    )
    rows = math.ceil(round(max(by_pair, default=0), 6))
    return Needed(parameters, rows, math.ceil(rows * shares.min()))
