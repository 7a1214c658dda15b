"""Learns from training rows how each column becomes numbers, and applies that to any rows."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from hashlib import blake2b

import numpy as np

from nnclass import limits
from nnclass.data.columns import Column, sort_labels
from nnclass.data.design import Design, Variable, terms_of
from nnclass.data.kinds import judge, not_a_number, refuse_case_twins
from nnclass.data.table import Table
from nnclass.errors import NNClassError, counted, listed, quoted

WIDE_LEVELS = 20
RARE_ROWS = 10
MOST_LEVELS = 100
OTHER, MISSING = "(other)", "(missing)"
TRANSFORMS: dict[str, tuple[Callable[..., np.ndarray], Callable[..., np.ndarray]]] = {
    "log10": (np.log10, lambda x: 10**x),
    "log": (np.log, np.exp),
    "log1p": (np.log1p, np.expm1),
    "sqrt": (np.sqrt, np.square),
}
_REASONS = {
    "empty": "it is empty",
    "constant": "it is constant",
    "identifier": "nearly every row has its own text, like an id",
    "row number": "it numbers the rows (list it under `keep:` if it is a measurement)",
    "date": "it holds dates (derive a number, such as an age, to use them)",
}

# Counts of (column, "blank" or "unseen") cells that the training rows had no rule for.
Surprises = Counter[tuple[str, str]]


@dataclass(frozen=True)
class Roles:
    """The columns offered as predictors, and what the config says about them."""

    predictors: list[str]
    categorical: list[str] = field(default_factory=list)
    keep: list[str] = field(default_factory=list)
    transforms: dict[str, str] = field(default_factory=dict)


@dataclass
class ColumnRule:
    name: str
    fill: float  # The median, or for levels the code of the commonest.
    missing_rows: int = 0
    indicator: bool = False
    transform: str | None = None
    levels: list[str] | None = None
    pooled: int = 0  # Rare levels can identify people, so only their number is kept.

    @property
    def variables(self) -> list[Variable]:
        if self.levels is not None:
            extra = [OTHER] * bool(self.pooled) + [MISSING] * bool(self.missing_rows)
            return [Variable(self.name, self.name, self.levels + extra)]
        names = [self.name] + [f"{self.name}={MISSING}"] * self.indicator
        return [Variable(name, self.name) for name in names]

    def encode(self, table: Table, rows: np.ndarray, surprises: Surprises) -> list[np.ndarray]:
        column = table.column(self.name, "the model needs")
        if self.levels is None:
            numbers = _numbers(table, column, rows, self.transform)
            blank = np.isnan(numbers)
            numbers[blank] = self.fill
            arrays = [numbers, blank.astype(np.float64)] if self.indicator else [numbers]
        else:
            codes = column.positions_in(self.levels, rows)
            blank, unseen, named = codes == -1, codes == -2, len(self.levels)
            codes[unseen] = named if self.pooled else self.fill
            codes[blank] = named + bool(self.pooled) if self.missing_rows else self.fill
            surprises[self.name, "unseen"] += int(unseen.sum())
            arrays = [codes]
        if not self.missing_rows:
            surprises[self.name, "blank"] += int(blank.sum())
        return arrays

    def describe(self) -> str:
        if self.levels is None:
            text = f"number, {self.transform}" if self.transform else "number"
        else:
            text = f"{counted(len(self.levels), 'level')}: {listed(self.levels, 4)}"
            text += f"; {self.pooled} rare ones pooled" if self.pooled else ""
        return text + (f"; {self.missing_rows:,} missing" if self.missing_rows else "")


@dataclass
class Encoder:
    rules: list[ColumnRule]
    left_out: dict[str, str]

    @classmethod
    def fit(cls, table: Table, rows: np.ndarray, roles: Roles) -> "Encoder":
        encoder = cls([], {})
        seen: dict[bytes, str] = {}
        for name in roles.predictors:
            rule = _learn_rule(table, table.columns[name], rows, roles)
            if isinstance(rule, ColumnRule):
                rule = _unless_repeated(rule, rule.encode(table, rows, Counter()), seen)
            if isinstance(rule, str):
                encoder.left_out[name] = rule
            else:
                encoder.rules.append(rule)
        if not encoder.rules:
            reasons = "; ".join(f"{quoted(name)}: {why}" for name, why in encoder.left_out.items())
            problem = f"no column is left to predict from. {reasons}"
            raise NNClassError(problem, "Add predictors, or `drop` fewer.", table.source)
        count, remedy = len(terms_of(encoder.variables)), "`drop` some columns."
        limits.enforce(count, limits.ENCODED_COLUMNS, "encoded columns", remedy, table.source)
        return encoder

    @property
    def variables(self) -> list[Variable]:
        return [variable for rule in self.rules for variable in rule.variables]

    def transform(
        self, table: Table, rows: np.ndarray, surprises: Surprises | None = None
    ) -> Design:
        surprises = Counter() if surprises is None else surprises
        claimed: dict[str, str] = {}
        for rule in self.rules:  # `Ra` must not stand in for a missing `ra` as well.
            found = table.column(rule.name, "the model needs").name
            if (other := claimed.setdefault(found, rule.name)) != rule.name:
                problem = f"the model needs both {quoted(other)} and {quoted(rule.name)}."
                raise NNClassError(problem, "Add the one that is missing.", table.source)
        arrays = [array for rule in self.rules for array in rule.encode(table, rows, surprises)]
        return Design(self.variables, arrays, np.arange(len(rows)), tuple(self.left_out))

    def describe(self, columns: list[str]) -> dict[str, str]:
        found = {name: f"left out: {reason}" for name, reason in self.left_out.items()}
        found |= {rule.name: rule.describe() for rule in self.rules}
        return {name: found[name] for name in columns}

    def notices(self) -> list[str]:
        notices = [f"Left out {quoted(name)}: {reason}." for name, reason in self.left_out.items()]
        filled = [rule for rule in self.rules if rule.missing_rows and rule.levels is None]
        if filled:
            counts = ", ".join(f"{rule.name} {rule.missing_rows:,}" for rule in filled)
            notices.append(f"Missing numbers get the training median and an indicator: {counts}.")
        for rule in self.rules:
            if rule.pooled:
                rare = counted(rule.pooled, "rare level")
                notices.append(f"Pooled {rare} of {quoted(rule.name)} as {OTHER}.")
        return notices

    def explain(self, surprises: Surprises) -> list[str]:
        rules = {rule.name: rule for rule in self.rules}
        notices = []
        for (name, kind), count in (+surprises).items():
            rule = rules[name]
            if rule.levels is None:
                used = "the training median"
            elif kind == "unseen" and rule.pooled:
                used = OTHER
            else:
                used = f"the commonest level, {quoted(rule.levels[int(rule.fill)])}"
            what = "a rare or unseen level" if rule.pooled else "an unseen level"
            what = "a blank, as no training row did" if kind == "blank" else what
            notices.append(f"{quoted(name)} has {what}, in {counted(count, 'row')}; used {used}.")
        return notices


def _learn_rule(table: Table, column: Column, rows: np.ndarray, roles: Roles) -> ColumnRule | str:
    """The column's rule, or the reason that it has none."""
    name, declared = column.name, column.name in roles.categorical
    kind = "levels" if declared else judge(table, column, rows)
    if kind == "number" or (kind == "row number" and name in [*roles.keep, *roles.transforms]):
        numbers = _numbers(table, column, rows, roles.transforms.get(name))
        blank = np.isnan(numbers)
        fill, missing_rows = float(np.median(numbers[~blank])), int(blank.sum())
        return ColumnRule(name, fill, missing_rows, missing_rows > 0, roles.transforms.get(name))
    if kind != "levels":
        return _REASONS[kind]
    if name in roles.transforms:
        problem = f"{quoted(name)} holds categories, so it cannot be transformed."
        raise NNClassError(problem, "Remove it from `transform:`.", table.source)
    spellings, counts = column.counts(rows)
    count_of = dict(zip(spellings.to_pylist(), counts.tolist(), strict=True))
    levels = sort_labels(list(count_of))
    if not declared:
        refuse_case_twins(table, name, levels, "the column under `categorical:`")
    common = set(levels)
    if len(levels) > WIDE_LEVELS:
        ranked = sorted(levels, key=lambda level: -count_of[level])[:MOST_LEVELS]
        common = {level for level in ranked if count_of[level] >= RARE_ROWS}
    if not common:
        return f"no level has {RARE_ROWS} rows" if levels else _REASONS["empty"]
    if len(levels) == 1 and counts[0] == len(rows):
        return _REASONS["constant"]
    kept = [level for level in levels if level in common]
    return ColumnRule(
        name,
        fill=int(np.argmax([count_of[level] for level in kept])),
        missing_rows=len(rows) - int(counts.sum()),
        levels=kept,
        pooled=len(levels) - len(kept),
    )


def _unless_repeated(
    rule: ColumnRule, arrays: list[np.ndarray], seen: dict[bytes, str]
) -> ColumnRule | str:
    """Columns that go missing together share one indicator."""
    prints = [blake2b(np.ascontiguousarray(array).data).digest() for array in arrays]
    if (first := seen.setdefault(b"".join(prints), rule.name)) != rule.name:
        return f"it duplicates {quoted(first)}"
    if rule.indicator:
        rule.indicator = seen.setdefault(prints[1], rule.name) == rule.name
    return rule


def _numbers(table: Table, column: Column, rows: np.ndarray, transform: str | None) -> np.ndarray:
    numbers = column.numbers[rows]
    if (bad := np.isinf(numbers)).any():
        raise not_a_number(table, column, rows[bad][0])
    if transform:
        with np.errstate(all="ignore"):
            before, numbers = numbers, TRANSFORMS[transform][0](numbers)
        if (bad := ~np.isfinite(numbers) & ~np.isnan(before)).any():
            raise NNClassError(
                f"{transform} of {before[bad][0]:g} is not defined.",
                "Correct the value, list it under `missing:`, or change `transform:`.",
                table.where(column.name, rows[bad][0]),
            )
    return numbers
