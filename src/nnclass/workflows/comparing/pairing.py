"""Setting runs against a baseline on the same rows."""

from dataclasses import replace

import numpy as np

from nnclass.evaluation import paired
from nnclass.evaluation.predictions import Predictions
from nnclass.results.comparison import Entry
from nnclass.workflows.comparing.config_changes import config_changes, data_hashes

_OTHER_ROWS = "scored on different rows from the baseline; use the same table and split."
_OTHER_FOLDS = "cross-validated on different folds from the baseline; use the same split."


def compare_with_baseline(baseline: Entry, others: list[Entry]) -> None:
    baseline.is_baseline = True
    rows, folds = _hashes(baseline)
    comparable = []
    for other in others:
        other.changes = config_changes(baseline, other)
        own_rows, own_folds = _hashes(other)
        if rows is None or own_rows != rows or _other_test_file(baseline, other):
            other.reason = _OTHER_ROWS
        elif folds and own_folds and folds != own_folds:
            other.reason = _OTHER_FOLDS
        elif _pairing_is_ambiguous(baseline.predictions, other.predictions):
            other.reason = "ids repeat and the rows are in another order, so they cannot be paired."
        else:
            comparable.append(other)
            continue
        other.predictions = None
    if baseline.predictions is not None:
        baseline.predictions = baseline.predictions.take(baseline.predictions.id_order)
    for other in comparable:
        assert other.cross_entropy is not None and baseline.cross_entropy is not None
        other.difference = other.cross_entropy - baseline.cross_entropy
        if gap := _paired_difference(baseline, other, len(comparable)):
            other.low, other.high, other.verdict, other.method = (
                gap.low,
                gap.high,
                gap.verdict,
                gap.method,
            )
        else:
            other.reason = (
                "an interval needs both runs' predictions, on two or more rows or groups."
            )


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


def _paired_difference(baseline: Entry, other: Entry, comparisons: int) -> paired.Difference | None:
    first, second = baseline.predictions, other.predictions
    if first is not None and second is not None:
        second = second.take(second.id_order)
        # Either run's folds or groups serve for both.
        layout = (
            second
            if first.rows.fold is None
            and (second.rows.fold is not None or first.rows.groups is None)
            else first
        )
        gap = paired.between(layout, second.losses - first.losses, comparisons)
        _put_in_class_order(other, second, first.classes)
        return gap
    folds = [
        entry.result.metrics.get("folds") if entry.result else None for entry in (baseline, other)
    ]
    if not (folds[0] and folds[1]):
        return None
    losses = np.array([[fold["cross_entropy"] for fold in own] for own in folds if own])
    sizes = np.array([fold["rows"] for fold in folds[0]])
    return paired.over_folds(losses[1] - losses[0], sizes, folds[0][-1]["fold"], comparisons)


def _put_in_class_order(entry: Entry, predictions: Predictions, classes: list[str]) -> None:
    if set(classes) != set(predictions.classes):
        entry.predictions = None
        return
    order = [predictions.classes.index(name) for name in classes]
    entry.predictions = Predictions(
        classes,
        predictions.log_probabilities[:, order],
        replace(predictions.rows, labels=np.argsort(order)[predictions.actual]),
    )
    entry.rule = entry.rule and replace(entry.rule, costs=entry.rule.costs[np.ix_(order, order)])
