"""The scores in metrics.json."""

from typing import Any

import numpy as np

from nnclass.data.encoder import MISSING
from nnclass.evaluation.calibration import Estimate, calibration
from nnclass.evaluation.decisions import Rule
from nnclass.evaluation.discrimination import auc
from nnclass.evaluation.intervals import loss_interval, proportion_interval
from nnclass.evaluation.predictions import Predictions

Scores = dict[str, Any]


def basic_scores(
    predictions: Predictions, assigned: np.ndarray, rule: Rule, shares: np.ndarray
) -> Scores:
    """`shares` are the training class frequencies, which make the baseline."""
    actual, count = predictions.actual, len(predictions.classes)
    confusion = np.bincount(actual * count + assigned, minlength=count**2).reshape(count, count)
    return {
        "rows": len(predictions),
        "cross_entropy": float(predictions.losses.mean()),
        "baseline_cross_entropy": float(-np.log(shares[np.arange(len(actual)), actual]).mean()),
        "misclassification": float((assigned != actual).mean()),
        "brier": float(_squared_errors(predictions).mean()),
        "expected_cost": float(rule.costs[actual, assigned].mean()),
        "confusion": confusion.tolist(),
    }


def full_scores(
    predictions: Predictions,
    assigned: np.ndarray,
    rule: Rule,
    shares: np.ndarray,
    units: np.ndarray | None,
) -> Scores:
    """With intervals and scores per class, which mean something only on rows not trained on."""
    actual = predictions.actual
    return basic_scores(predictions, assigned, rule, shares) | {
        "cross_entropy_interval": loss_interval(predictions.losses, units),
        "misclassification_interval": proportion_interval(assigned != actual, units),
        "brier_interval": loss_interval(_squared_errors(predictions), units),
        "expected_cost_interval": loss_interval(rule.costs[actual, assigned], units),
        "per_class": {
            name: _class_scores(predictions, assigned, label, units)
            for label, name in enumerate(predictions.classes)
        },
    }


def _squared_errors(predictions: Predictions) -> np.ndarray:
    """Summed over classes, and halved for two so that it is the usual (p - y)^2."""
    errors = predictions.probabilities.copy()
    errors[np.arange(len(errors)), predictions.actual] -= 1
    return np.square(errors).sum(axis=1) / (2 if errors.shape[1] == 2 else 1)


def _class_scores(
    predictions: Predictions, assigned: np.ndarray, label: int, units: np.ndarray | None
) -> Scores:
    positive, called = predictions.actual == label, assigned == label
    scores: Scores = {"rows": int(positive.sum())}
    undefined = {}

    def record(name: str, estimate: Estimate | None, reason: str) -> None:
        scores[name], scores[f"{name}_interval"] = estimate or (None, None)
        if estimate is None:
            undefined[name] = reason

    one_sided = f"{'every' if positive.all() else 'no'} row is in this class"
    if positive.any() and not positive.all():
        logits = predictions.logits(label)
        record("auc", auc(logits, positive, units), "")
        for name, estimate in calibration(logits, positive, units).items():
            record(name, estimate, "the predictions are constant, or separate this class perfectly")
    else:
        for name in (
            "auc",
            "calibration_intercept",
            "calibration_slope",
            "calibration_line_intercept",
        ):
            record(name, None, one_sided)
    for name, among, reason in (
        ("sensitivity", positive, one_sided),
        ("specificity", ~positive, one_sided),
        ("ppv", called, "no row is assigned to this class"),
        ("npv", ~called, "every row is assigned to this class"),
    ):
        hits = (positive == called)[among]
        within = None if units is None else units[among]
        estimate = (float(hits.mean()), proportion_interval(hits, within)) if len(hits) else None
        record(name, estimate, reason)
    return scores | {"undefined": undefined}


def stage_scores(predictions: Predictions, order: list[int]) -> list[Scores]:
    """Each stage of a chain on the rows that reach it. `order` lists all classes."""
    log_p, stages = predictions.log_probabilities, []
    for place, label in enumerate(order[:-1]):
        reached = np.isin(predictions.actual, order[place:])
        own, later = log_p[:, label], np.logaddexp.reduce(log_p[:, order[place + 1 :]], axis=1)
        losses = (np.logaddexp(own, later) - np.where(predictions.actual == label, own, later))[
            reached
        ]
        stage: Scores = {"class": predictions.classes[label], "rows": len(losses)}
        if len(losses):
            units = None if predictions.units is None else predictions.units[reached]
            stage["cross_entropy"] = float(losses.mean())
            stage["cross_entropy_interval"] = loss_interval(losses, units)
        else:
            stage |= {"cross_entropy": None, "cross_entropy_interval": None}
            stage["undefined"] = {"cross_entropy": "no row reaches this stage"}
        stages.append(stage)
    return stages


def subgroup_scores(
    predictions: Predictions, assigned: np.ndarray, rule: Rule, shares: np.ndarray
) -> dict[str, Scores]:
    assert predictions.subgroups is not None
    encoded = predictions.subgroups.dictionary_encode()
    scores = {}
    for code, name in sorted(enumerate(encoded.dictionary.to_pylist()), key=lambda pair: pair[1]):
        rows = np.flatnonzero(encoded.indices.to_numpy() == code)
        units = None if predictions.units is None else predictions.units[rows]
        scores[name or MISSING] = full_scores(
            predictions.take(rows), assigned[rows], rule, shares[rows], units
        )
    return scores


def fold_scores(predictions: Predictions, assigned: np.ndarray) -> list[Scores]:
    codes, repeat, fold = predictions.fold_codes, predictions.repeat, predictions.fold
    if codes is None or repeat is None or fold is None:
        return []
    return [
        {
            "repeat": int(repeat[rows][0]),
            "fold": int(fold[rows][0]),
            "rows": int(rows.sum()),
            "cross_entropy": float(predictions.losses[rows].mean()),
            "misclassification": float((assigned != predictions.actual)[rows].mean()),
        }
        for rows in (codes == code for code in range(codes.max() + 1))
    ]
