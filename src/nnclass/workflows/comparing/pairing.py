"""Setting runs against a baseline on the same rows."""

from dataclasses import replace

import numpy as np

from nnclass.data.weights import mean
from nnclass.evaluation import paired
from nnclass.evaluation.predictions import Predictions
from nnclass.evaluation.row_scores import row_scores
from nnclass.results.comparison import Entry, OtherScore
from nnclass.results.format import CONFIG
from nnclass.workflows.comparing.config_changes import config_changes, data_hashes
from nnclass.workflows.comparing.overlap import shared_rows

_OTHER_ROWS = "scored on different rows from the baseline; use the same table and split."
_NO_ROWS = " To judge on the rows that they share, store the baseline with --with-rows."
_OTHER_FOLDS = "cross-validated on different folds from the baseline; use the same split."
type Pair = tuple[Predictions, Predictions]


def compare_with_baseline(baseline: Entry, others: list[Entry]) -> None:
    baseline.is_baseline = True
    rows, folds = _hashes(baseline)
    comparable: list[tuple[Entry, Pair | None]] = []
    for other in others:
        other.changes = config_changes(baseline, other)
        own_rows, own_folds = _hashes(other)
        first, second, other.predictions = baseline.predictions, other.predictions, None
        if own_rows != rows or _other_test_file(baseline, other):
            if (
                first
                and second
                and _name_rows_alike(baseline, other)
                and (pair := shared_rows(first, second))
            ):
                other.shared_rows = len(pair[0].ids.unique())
                comparable.append((other, pair))
            else:
                other.reason = _OTHER_ROWS + ("" if first else _NO_ROWS)
        elif folds and own_folds and folds != own_folds:
            other.reason = _OTHER_FOLDS
        elif _weights_hash(baseline) != _weights_hash(other) and not _one_is_weighted(
            first, second
        ):
            other.reason = "its rows have other weights than the baseline's."
        elif _pairing_is_ambiguous(first, second):
            other.reason = "ids repeat and the rows are in another order, so they cannot be paired."
        elif first and second:
            pair = first.take(first.id_order), second.take(second.id_order)
            _put_in_class_order(other, pair[1], first.classes)
            comparable.append((other, pair))
        else:
            comparable.append((other, None))
    whole = {}
    if baseline.predictions is not None:
        baseline.predictions = baseline.predictions.take(baseline.predictions.id_order)
        whole = row_scores(baseline.predictions)
        baseline.others = _other_scores(whole, {}, baseline.predictions)
    for other, pair in comparable:
        assert other.cross_entropy is not None and baseline.cross_entropy is not None
        other.difference = other.cross_entropy - baseline.cross_entropy
        if pair:
            first, second = _equally_weighted(*pair)
            layout, is_rescored = (
                _layout(first, second),
                other.shared_rows or _one_is_weighted(*pair),
            )
            differences = second.losses - first.losses
            gap = paired.between(layout, differences, len(comparable))
            if is_rescored:
                other.difference = mean(differences, layout.weights)
            if gap and layout.weights is not None:
                gap = replace(gap, method=f"{gap.method}, with both runs weighted")
            before = row_scores(first) if is_rescored else whole
            other.others = _other_scores(row_scores(second), before, layout)
        else:
            gap = _from_fold_scores(baseline, other, len(comparable))
        if gap:
            other.low, other.high = gap.low, gap.high
            other.verdict, other.method = gap.verdict, gap.method
        else:
            other.reason = (
                "an interval needs both runs' predictions, on two or more rows or groups."
            )


def _weights_hash(entry: Entry) -> str | None:
    return entry.result.metrics.get("weights_hash") if entry.result else None


def _one_is_weighted(first: Predictions | None, second: Predictions | None) -> bool:
    return bool(first and second and (first.weights is None) != (second.weights is None))


def _equally_weighted(first: Predictions, second: Predictions) -> Pair:
    """Either run's weights serve for both."""
    weights = (second if first.weights is None else first).rows.sampling_weights
    return (
        replace(first, rows=replace(first.rows, sampling_weights=weights)),
        replace(second, rows=replace(second.rows, sampling_weights=weights)),
    )


def _layout(first: Predictions, second: Predictions) -> Predictions:
    """Either run's folds or groups serve for both."""
    has_more = second.rows.fold is not None or (
        first.rows.groups is None and first.rows.times is None
    )
    return second if first.rows.fold is None and has_more else first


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
        replace(predictions.rows, labels=np.argsort(order)[predictions.actual]),
    )
    entry.rule = entry.rule and replace(entry.rule, costs=entry.rule.costs[np.ix_(order, order)])
