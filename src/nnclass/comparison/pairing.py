"""Setting runs against a baseline on the same rows."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from nnclass.comparison.config_changes import config_changes, data_hashes
from nnclass.comparison.entries import Entry, OtherScore
from nnclass.comparison.leaks import new_leaks
from nnclass.comparison.overlap import shared_rows
from nnclass.comparison.score_changes import Scored, decision_change, score_changes
from nnclass.data.fields import FIELDS
from nnclass.data.weights import mean
from nnclass.evaluation import paired
from nnclass.evaluation.paired import row_scores
from nnclass.evaluation.predictions import Predictions
from nnclass.store.format import CONFIG

_OTHER_ROWS = "scored on different rows from the baseline; use the same table and split."
_NO_ROWS = " To judge on the rows that they share, store the baseline with --with-rows."
_OTHER_FOLDS = "cross-validated on different folds from the baseline; use the same split."
_WRITING_ERROR = 1e-13  # What a probability can lose on its way through a CSV.
_SAME_WEIGHT = 1e-4  # Another tool may round them.
type Positions = tuple[np.ndarray, np.ndarray]  # Of the same rows, in the baseline and in a run.


@dataclass(frozen=True)
class _Side:
    """One run's part of a pair: its rows in the common order, laid out as the pair is judged."""

    entry: Entry
    positions: np.ndarray
    predictions: Predictions

    def scored(self, is_rescored: bool) -> Scored:
        if self.entry.result and not (is_rescored or self.entry.result.ranks_across_folds):
            return Scored.stored(self.entry.result)
        assert self.entry.rule is not None
        assigned = None if self.entry.assigned is None else self.entry.assigned[self.positions]
        return Scored.of(self.predictions, self.entry.rule, assigned)


def compare_with_baseline(baseline: Entry, others: list[Entry]) -> None:
    """Fill in each of `others`: its differences and verdict, or the reason that it has none."""
    baseline.is_baseline = True
    comparable: list[tuple[Entry, Positions | None]] = []
    for other in others:
        other.changes = config_changes(baseline, other)
        other.new_leaks = list(map(str, new_leaks(baseline, other)))
        positions = _pair_rows(baseline, other)
        if other.reason:
            other.predictions = None
        else:
            comparable.append((other, positions))
    whole = {}
    ordered = baseline.predictions and baseline.predictions.take(baseline.predictions.id_order)
    if ordered:
        whole = row_scores(ordered)
        baseline.others = _other_scores(whole, {}, ordered)
    for other, positions in comparable:
        assert other.cross_entropy is not None and baseline.cross_entropy is not None
        other.difference = other.cross_entropy - baseline.cross_entropy
        if positions:
            gap = _from_rows(baseline, other, positions, whole, len(comparable))
        else:
            gap = _from_fold_scores(baseline, other, len(comparable))
            _set_score_changes(other, _as_a_whole(baseline), _as_a_whole(other), baseline)
            other.predictions = None
        if gap:
            other.low = gap.low
            other.high = gap.high
            other.verdict = gap.verdict
            other.method = gap.method
        else:
            other.reason = (
                "an interval needs both runs' predictions, on two or more rows or groups."
            )
    baseline.predictions = ordered


def _pair_rows(baseline: Entry, other: Entry) -> Positions | None:
    """None if either has no rows, or if the two cannot be compared. Then `other` gets a reason."""
    first = baseline.predictions
    second = other.predictions
    rows, folds = _hashes(baseline)
    own_rows, own_folds = _hashes(other)
    if own_rows != rows or _other_test_file(baseline, other):
        if first and second and _name_rows_alike(baseline, other):
            positions = shared_rows(first, second)
            if positions:
                other.shared_rows = len(first.ids.take(positions[0]).unique())
                return positions
        other.reason = _OTHER_ROWS + ("" if first else _NO_ROWS)
    elif folds and own_folds and folds != own_folds:
        other.reason = _OTHER_FOLDS
    elif _weights_differ(baseline, other):
        other.reason = "its rows have other weights than the baseline's."
    elif _pairing_is_ambiguous(first, second):
        other.reason = "ids repeat and the rows are in another order, so they cannot be paired."
    elif first and second:
        return first.id_order, second.id_order
    return None


def _from_rows(
    baseline: Entry,
    other: Entry,
    positions: Positions,
    whole: dict[str, np.ndarray],
    comparisons: int,
) -> paired.Difference | None:
    """The difference in cross-entropy. `whole` are the baseline's row scores, on all its rows."""
    assert baseline.predictions is not None and other.predictions is not None
    first = baseline.predictions.take(positions[0])
    second = other.predictions.take(positions[1])
    is_rescored = bool(other.shared_rows) or (first.weights is None) != (second.weights is None)
    layout = _layout(baseline, first, other, second)
    before = _Side(baseline, positions[0], replace(first, rows=first.rows.with_arrays(**layout)))
    after = _Side(other, positions[1], replace(second, rows=second.rows.with_arrays(**layout)))
    if not (baseline.result and other.result) and _are_the_same(first, second):
        after = replace(after, predictions=before.predictions)
        other.difference = 0.0
    _set_score_changes(other, before.scored(is_rescored), after.scored(is_rescored), baseline)

    judged = before.predictions
    differences = after.predictions.losses - judged.losses
    gap = paired.between(judged, differences, comparisons)
    if is_rescored:
        other.difference = mean(differences, judged.weights)
    if gap and judged.weights is not None:
        gap = replace(gap, method=f"{gap.method}, with both runs weighted")
    if is_rescored or judged.rows.arrays().keys() != first.rows.arrays().keys():
        whole = row_scores(judged)
    other.others = _other_scores(row_scores(after.predictions), whole, judged)
    other.predictions = None
    if not other.shared_rows:
        _put_in_class_order(other, second, first.classes)
    return gap


def _layout(
    baseline: Entry, first: Predictions, other: Entry, second: Predictions
) -> dict[str, Any]:
    """The per-row fields that both are judged by: either's weights, folds and groups."""
    leading = first.rows
    following = second.rows
    if other.result and not baseline.result:
        leading, following = following, leading
    arrays = leading.arrays()
    others = following.arrays()
    if bool(baseline.result) != bool(other.result):
        # A run knows how its rows were held out, whatever a CSV's `time` or `site` may mean.
        for field in FIELDS:
            if field.defines_split:
                others.pop(field.name, None)
    names = ["repeat", "fold", *(field.name for field in FIELDS)]
    return {name: arrays.get(name, others.get(name)) for name in names}


def _are_the_same(first: Predictions, second: Predictions) -> bool:
    return first.classes == second.classes and np.allclose(
        first.probabilities, second.probabilities, rtol=_WRITING_ERROR, atol=0
    )


def _as_a_whole(entry: Entry) -> Scored:
    if entry.result:
        return Scored.stored(entry.result)
    assert entry.predictions is not None and entry.rule is not None
    return Scored.of(entry.predictions, entry.rule, entry.assigned)


def _set_score_changes(other: Entry, before: Scored, after: Scored, baseline: Entry) -> None:
    # A CSV does not say what its rule was.
    other.score_changes = score_changes(before, after, before if baseline.result else after)
    if baseline.result and other.result:
        other.decision = decision_change(before, after, other.score_changes)


def _weights_differ(baseline: Entry, other: Entry) -> bool:
    """Where both have rows and only one has weights, those serve for both."""
    first = baseline.predictions
    second = other.predictions
    if not (first and second):
        return _weights_hash(baseline) != _weights_hash(other)
    if first.weights is None or second.weights is None:
        return False
    return not np.allclose(
        first.weights[first.id_order], second.weights[second.id_order], rtol=_SAME_WEIGHT, atol=0
    )


def _weights_hash(entry: Entry) -> str | None:
    if entry.result:
        return entry.result.metrics.get("weights_hash")
    assert entry.predictions is not None
    return entry.predictions.weights_fingerprint()


def _other_scores(
    own: dict[str, np.ndarray], before: dict[str, np.ndarray], layout: Predictions
) -> dict[str, OtherScore]:
    found: dict[str, OtherScore] = {}
    for name, values in own.items():
        gap = paired.between(layout, values - before[name]) if name in before else None
        found[name] = {
            "value": mean(values, layout.weights),
            "difference": gap.estimate if gap else None,
            "low": gap.low if gap else None,
            "high": gap.high if gap else None,
        }
    return found


def _name_rows_alike(baseline: Entry, other: Entry) -> bool:
    """Row numbers name the same rows only in the same files."""
    configs = [
        each.result.config if each.result and each.result.has(CONFIG) else None
        for each in (baseline, other)
    ]
    datasets = [config["dataset"] for config in configs if config]
    if all("id" in dataset or dataset["kind"] == "cirrhosis" for dataset in datasets):
        return True
    return len(datasets) == 2 and data_hashes(baseline) == data_hashes(other) != {}


def _hashes(entry: Entry) -> tuple[str | None, str | None]:
    if entry.result:
        return entry.result.metrics["test_rows_hash"], entry.result.metrics.get("folds_hash")
    assert entry.predictions is not None
    return entry.predictions.fingerprint(), entry.predictions.fold_fingerprint()


def _other_test_file(baseline: Entry, other: Entry) -> bool:
    """Row numbers say nothing about two different files."""
    first, second = (data_hashes(entry).get("split.test_path") for entry in (baseline, other))
    if not (first and second and first != second and baseline.result):
        return False
    return "id" not in baseline.result.config["dataset"]


def _pairing_is_ambiguous(first: Predictions | None, second: Predictions | None) -> bool:
    if first is None or second is None or first.ids.equals(second.ids):
        return False
    repeats = 1 if first.rows.repeat is None else int(first.rows.repeat.max())
    return len(first.ids.unique()) * repeats < len(first)


def _from_fold_scores(baseline: Entry, other: Entry, comparisons: int) -> paired.Difference | None:
    folds = [
        entry.result.metrics.get("folds") if entry.result else None for entry in (baseline, other)
    ]
    plain = all(
        e.result and not {"scheme", "weights_hash"} & set(e.result.metrics)
        for e in (baseline, other)
    )
    if not (folds[0] and folds[1] and plain):
        return None
    losses = np.array([[fold["cross_entropy"] for fold in own] for own in folds if own])
    sizes = np.array([fold["rows"] for fold in folds[0]])
    return paired.over_folds(losses[1] - losses[0], sizes, folds[0][-1]["fold"], comparisons)


def _put_in_class_order(entry: Entry, predictions: Predictions, classes: list[str]) -> None:
    if set(classes) != set(predictions.classes):
        return
    order = [predictions.classes.index(name) for name in classes]
    entry.predictions = Predictions(
        classes,
        predictions.log_probabilities[:, order],
        predictions.rows.with_arrays(labels=np.argsort(order)[predictions.actual]),
    )
    entry.rule = entry.rule and replace(entry.rule, costs=entry.rule.costs[np.ix_(order, order)])
