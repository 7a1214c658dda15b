"""The scores in metrics.json."""

from typing import Any, cast

import numpy as np

from nnclass.data.encoding.base import MISSING
from nnclass.data.weights import among, mean
from nnclass.evaluation.calibration import Estimate, calibration
from nnclass.evaluation.decisions import Rule
from nnclass.evaluation.discrimination import auc
from nnclass.evaluation.intervals import loss_interval, proportion_interval
from nnclass.evaluation.predictions import Predictions
from nnclass.evaluation.score_types import (
    BasicScores,
    ClassScores,
    FoldScores,
    FullScores,
    StageScores,
)
from nnclass.models.loss import cross_entropy, row_losses


def basic_scores(
    predictions: Predictions, assigned: np.ndarray, rule: Rule, baseline: np.ndarray
) -> BasicScores:
    """`baseline` holds, for each row, the log class frequencies of its model's training rows."""
    actual, count = predictions.actual, len(predictions.classes)
    weights = predictions.weights
    confusion: np.ndarray = np.bincount(actual * count + assigned, weights, count**2)
    return {
        "rows": len(predictions),
        "cross_entropy": cross_entropy(predictions.log_probabilities, actual, weights),
        "baseline_cross_entropy": cross_entropy(baseline, actual, weights),
        "misclassification": mean(assigned != actual, weights),
        "brier": mean(squared_errors(predictions), weights),
        "expected_cost": mean(rule.costs[actual, assigned], weights),
        "confusion": confusion.reshape(count, count).round(1).tolist(),
    }


def full_scores(
    predictions: Predictions,
    assigned: np.ndarray,
    rule: Rule,
    baseline: np.ndarray,
    units: np.ndarray | None,
) -> FullScores:
    """With intervals and scores per class, which mean something only on rows not trained on."""
    actual, weights = predictions.actual, predictions.weights
    return {
        **basic_scores(predictions, assigned, rule, baseline),
        "cross_entropy_interval": loss_interval(predictions.losses, units, weights),
        "misclassification_interval": proportion_interval(assigned != actual, units, weights),
        "brier_interval": loss_interval(squared_errors(predictions), units, weights),
        "expected_cost_interval": loss_interval(rule.costs[actual, assigned], units, weights),
        "per_class": {
            name: _class_scores(predictions, assigned, label, units)
            for label, name in enumerate(predictions.classes)
        },
    }


def squared_errors(predictions: Predictions) -> np.ndarray:
    """Summed over classes, and halved for two so that it is the usual (p - y)^2."""
    errors = predictions.probabilities.copy()
    errors[np.arange(len(errors)), predictions.actual] -= 1
    return np.square(errors).sum(axis=1) / (2 if errors.shape[1] == 2 else 1)


def _class_scores(
    predictions: Predictions, assigned: np.ndarray, label: int, units: np.ndarray | None
) -> ClassScores:
    positive, called = predictions.actual == label, assigned == label
    scores: dict[str, Any] = {"rows": int(positive.sum())}
    undefined = {}

    def record(name: str, estimate: Estimate | None, reason: str) -> None:
        scores[name], scores[f"{name}_interval"] = estimate or (None, None)
        if estimate is None:
            undefined[name] = reason

    one_sided = f"{'every' if positive.all() else 'no'} row is in this class"
    if positive.any() and not positive.all():
        logits = predictions.logits(label)
        record("auc", auc(logits, positive, units, predictions.weights), "")
        for name, estimate in calibration(logits, positive, units, predictions.weights).items():
            record(name, estimate, "the predictions are constant, or separate this class perfectly")
    else:
        for name in (
            "auc",
            "calibration_intercept",
            "calibration_slope",
            "calibration_line_intercept",
        ):
            record(name, None, one_sided)
    for name, chosen, reason in (
        ("sensitivity", positive, one_sided),
        ("specificity", ~positive, one_sided),
        ("ppv", called, "no row is assigned to this class"),
        ("npv", ~called, "every row is assigned to this class"),
    ):
        hits = (positive == called)[chosen]
        within, weights = among(units, chosen), among(predictions.weights, chosen)
        estimate = (
            (mean(hits, weights), proportion_interval(hits, within, weights)) if len(hits) else None
        )
        record(name, estimate, reason)
    return cast(ClassScores, scores | {"undefined": undefined})


def stage_scores(predictions: Predictions, order: list[int]) -> list[StageScores]:
    """Each stage of a chain on the rows that reach it. `order` lists all classes."""
    log_p, stages = predictions.log_probabilities, []
    for place, label in enumerate(order[:-1]):
        reached = np.isin(predictions.actual, order[place:])
        own, later = log_p[:, label], np.logaddexp.reduce(log_p[:, order[place + 1 :]], axis=1)
        stage_log_p = np.column_stack([later, own]) - np.logaddexp(own, later)[:, None]
        losses = row_losses(stage_log_p, (predictions.actual == label).astype(int))[reached]
        units, weights = among(predictions.units, reached), among(predictions.weights, reached)
        stage: StageScores = {
            "class": predictions.classes[label],
            "rows": len(losses),
            "cross_entropy": mean(losses, weights) if len(losses) else None,
            "cross_entropy_interval": loss_interval(losses, units, weights)
            if len(losses)
            else None,
        }
        if not len(losses):
            stage["undefined"] = {"cross_entropy": "no row reaches this stage"}
        stages.append(stage)
    return stages


def subgroup_scores(
    predictions: Predictions, assigned: np.ndarray, rule: Rule, baseline: np.ndarray
) -> dict[str, FullScores]:
    assert predictions.rows.subgroups is not None
    encoded = predictions.rows.subgroups
    scores = {}
    for code, name in sorted(enumerate(encoded.dictionary.to_pylist()), key=lambda pair: pair[1]):
        rows = np.flatnonzero(encoded.indices.to_numpy() == code)
        units = None if predictions.units is None else predictions.units[rows]
        scores[name or MISSING] = full_scores(
            predictions.take(rows), assigned[rows], rule, baseline[rows], units
        )
    return scores


def fold_scores(predictions: Predictions, assigned: np.ndarray) -> list[FoldScores]:
    codes, repeat, fold = predictions.fold_codes, predictions.rows.repeat, predictions.rows.fold
    if codes is None or repeat is None or fold is None:
        return []
    return [
        {
            "repeat": int(repeat[rows][0]),
            "fold": int(fold[rows][0]),
            "rows": int(rows.sum()),
            "cross_entropy": cross_entropy(
                predictions.log_probabilities[rows],
                predictions.actual[rows],
                among(predictions.weights, rows),
            ),
            "misclassification": mean(
                (assigned != predictions.actual)[rows], among(predictions.weights, rows)
            ),
        }
        for rows in (codes == code for code in range(codes.max() + 1))
    ]
