"""The outcome of `compare`."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, TypedDict

if TYPE_CHECKING:
    from nnclass.evaluation.decisions import Rule
    from nnclass.evaluation.predictions import Predictions
    from nnclass.evaluation.score_types import BasicScores
    from nnclass.results.result import Result
    from nnclass.results.variants import VariantsRecord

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
)


class OtherScore(TypedDict):
    value: float
    difference: float | None
    low: float | None
    high: float | None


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
    changes: dict[str, tuple[str, str]] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)  # The run's serious notices.
    shared_rows: int | None = None  # Those judged on, where the runs' held-out rows only overlap.
    others: dict[str, OtherScore] = field(default_factory=dict)
    stale: str | None = None  # Why the last batch does not vouch for it.
    is_undertrained: bool = False
    is_baseline: bool = False
    is_new: bool = False  # In the second folder of runs only.
    scores: BasicScores | None = field(default=None, repr=False)
    result: Result | None = field(default=None, repr=False)
    # In the baseline's order of rows and classes.
    predictions: Predictions | None = field(default=None, repr=False)
    rule: Rule | None = field(default=None, repr=False)


@dataclass
class Comparison:
    entries: list[Entry]
    of_folders: bool = False
    failures: list[str] = field(default_factory=list)  # Of the --max-increase gate.
    max_increase: float | None = None
    answer: list[str] = field(default_factory=list)  # To a study's question, in sentences.
    variants: VariantsRecord | None = None

    def as_json(self) -> dict[str, Any]:
        runs = [{key: getattr(entry, key) for key in _PUBLIC} for entry in self.entries]
        return {"runs": runs, "failures": self.failures, "answer": self.answer}
