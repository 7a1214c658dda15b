"""The outcome of `compare`."""

from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, Any, TypedDict

lazy import pandas as pd

from nnclass import notebook
from nnclass.errors import quoted

if TYPE_CHECKING:
    import numpy as np

    from nnclass.evaluation.decisions import Rule
    from nnclass.evaluation.predictions import Predictions
    from nnclass.store.places import VariantsRecord
    from nnclass.store.read import Result

_SUMMARISED = "name", "cross_entropy", "difference", "low", "high"
_PUBLIC = (
    "name",
    "cross_entropy",
    "difference",
    "low",
    "high",
    "verdict",
    "reason",
    "method",
    "changes",
    "warnings",
    "shared_rows",
    "others",
    "decision",
    "new_leaks",
)


_IN_A_SENTENCE = {
    "cross_entropy": "cross-entropy",
    "auc": "AUC",
    "brier": "Brier score",
    "ppv": "PPV",
    "npv": "NPV",
}


def score_name(score: str, label: str | None = None) -> str:
    """A score's name as it reads within a sentence, with the class that it is for."""
    name = _IN_A_SENTENCE.get(score, score.replace("_", " "))
    return name if label is None else f"{name} for {quoted(label)}"


class OtherScore(TypedDict):
    """A score beside cross-entropy, with its difference from the baseline's and that interval."""

    value: float
    difference: float | None
    low: float | None
    high: float | None


class ScoreChange(TypedDict):
    """One score of the baseline and of a run. A value of None is undefined."""

    score: str
    label: str | None  # The class, for a score that has one.
    before: float | None
    after: float | None


class DecisionChange(TypedDict):
    """The descriptions of two decision rules, and the scores that depend on the rule."""

    before: str
    after: str
    scores: list[ScoreChange]


@dataclass
class Entry:
    """One run. `difference` is its cross-entropy minus its baseline's, where the two compare."""

    name: str
    cross_entropy: float | None = None
    difference: float | None = None
    low: float | None = None
    high: float | None = None
    verdict: str | None = None
    reason: str | None = None  # Why there is no verdict.
    method: str | None = None
    error: float | None = None  # The standard error of `difference`, before any widening.
    speaks_of: str | None = None  # Whose difference the interval is to hold, and on what rows.
    changes: dict[str, tuple[str, str]] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)  # The run's serious notices.
    shared_rows: int | None = None  # Those judged on, where the runs' held-out rows only overlap.
    others: dict[str, OtherScore] = field(default_factory=dict)
    decision: DecisionChange | None = None  # Where its rule is not the baseline's.
    new_leaks: list[str] = field(default_factory=list)  # Those that its baseline did not have.
    score_changes: list[ScoreChange] = field(default_factory=list, repr=False)
    stale: str | None = None  # Why the last batch does not vouch for it.
    training_fault: str | None = None  # Oscillating, overfitted or undertrained.
    is_baseline: bool = False
    is_new: bool = False  # In the second folder of runs only.
    rival: str | None = None  # The description of a study's rival, which has no `result`.
    result: Result | None = field(default=None, repr=False)
    # In the baseline's order of rows and classes.
    predictions: Predictions | None = field(default=None, repr=False)
    rule: Rule | None = field(default=None, repr=False)
    assigned: np.ndarray | None = field(default=None, repr=False)  # In a CSV's own order.


@dataclass
class Group:
    """Variants that are judged against a baseline of their own."""

    name: str  # Its values of the keys that tell the groups apart.
    runs: list[str]
    baseline: str | None  # None if they all failed.
    answer: list[str]  # To a study's question, for this group alone.


@dataclass
class OverTables:
    """A model's cross-entropy over its baseline's, as a geometric mean over tables."""

    name: str
    baseline: str
    tables: int
    left_out: list[str]  # The groups in which the two could not be compared.
    ratios: list[float] = field(default_factory=list)  # On each table.
    ratio: float | None = None
    low: float | None = None
    high: float | None = None
    verdict: str | None = None


class CurvePoint(TypedDict):
    """One run on a learning curve, with the 95% interval of its cross-entropy."""

    name: str
    group: str  # Empty if all runs were scored on the same rows.
    line: str  # Its values of the other varied keys, such as the model.
    training_rows: int  # Under folds, their mean.
    cross_entropy: float
    low: float | None
    high: float | None


@dataclass
class Comparison:
    """Runs beside their baseline, as `compare` returns them."""

    entries: list[Entry]
    """One for each run, with the fields of `compare --json`."""
    of_folders: bool = False
    failures: list[str] = field(default_factory=list)
    """Why the gate of `max_increase` failed. Empty if it passed."""
    limits: dict[str, float] = field(default_factory=dict)  # The gate's, by score.
    answer: list[str] = field(default_factory=list)
    """The answer to a study's question, in sentences. Empty for other comparisons."""
    variants: VariantsRecord | None = None
    groups: list[Group] = field(default_factory=list)
    """Empty unless a config's variants fall into several groups, each with its own baseline."""
    grouped_by: list[str] = field(default_factory=list)  # The keys that tell those apart.
    over_tables: list[OverTables] = field(default_factory=list)
    """A verdict on each model over all tables, where the variants are of several."""
    learning_curve: list[CurvePoint] = field(default_factory=list)
    """Loss by training rows, where `split.train_fraction` is varied."""

    def on_intervals(self) -> list[str]:
        """Sentences on how the intervals were made and widened, and on what they speak of."""
        methods = dict.fromkeys(entry.method for entry in self.entries if entry.method)
        subjects = dict.fromkeys(entry.speaks_of for entry in self.entries if entry.speaks_of)
        if not methods:
            return []
        return [
            f"Intervals are {'; '.join(methods)}.",
            f"They speak of {'; or of '.join(subjects)}.",
        ]

    def summary(self) -> pd.DataFrame:
        """Each run's cross-entropy, its difference from the baseline's, and the verdict.

        `low` and `high` are the ends of the difference's 95% interval.
        """
        rows = [
            {key: getattr(entry, key) for key in _SUMMARISED}
            | {"verdict": "baseline" if entry.is_baseline else entry.verdict or entry.reason}
            for entry in self.entries
        ]
        summary = pd.DataFrame(rows)
        if self.groups:
            group_of = {name: group.name for group in self.groups for name in group.runs}
            summary.insert(0, "group", summary["name"].map(group_of))
        return summary

    def _repr_html_(self) -> str:
        warnings = []
        for entry in self.entries:
            stale = [f"it is stale: {entry.stale}"] if entry.stale else []
            warnings += [f"warning: {entry.name}: {text}" for text in entry.warnings + stale]
        whose = "its group's" if self.groups else "the"
        curve: list[str | pd.DataFrame] = []
        if self.learning_curve:
            points = pd.DataFrame(self.learning_curve).drop(columns=["group", "line"])
            curve = ["The learning curve, with the 95% interval of each cross-entropy:", points]
        return notebook.as_html(
            *self.answer,
            self.summary(),
            f"low and high are the 95% interval of the difference from {whose} baseline.",
            *self.on_intervals(),
            *curve,
            *warnings,
            *(f"error: {failure}" for failure in self.failures),
        )

    def as_json(self) -> dict[str, Any]:
        """What `compare --json` prints, as plain data."""
        runs = [{key: getattr(entry, key) for key in _PUBLIC} for entry in self.entries]
        optional = {
            "groups": [asdict(group) for group in self.groups],
            "over_tables": [asdict(verdict) for verdict in self.over_tables],
            "learning_curve": self.learning_curve,
            "rivals": {entry.name: entry.rival for entry in self.entries if entry.rival},
        }
        always = {"runs": runs, "failures": self.failures, "answer": self.answer}
        return always | {key: value for key, value in optional.items() if value}
