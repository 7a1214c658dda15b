"""The scores in metrics.json."""

from typing import Any, cast

import numpy as np

from nnclass.data.encoders.base import MISSING
from nnclass.data.weights import among, mean
from nnclass.evaluation.calibration import (
    NO_SLOPE,
    Coefficient,
    calibration_intercept,
    calibration_line,
)
from nnclass.evaluation.decisions import Rule
from nnclass.evaluation.discrimination import auc
from nnclass.evaluation.intervals import Sampling, loss_interval, proportion_interval
from nnclass.evaluation.predictions import Predictions
from nnclass.evaluation.score_types import (
    TOO_FEW_UNITS,
    BasicScores,
    ClassScores,
    FoldScores,
    FullScores,
    Interval,
    StageScores,
)
from nnclass.models.loss import cross_entropy, row_losses

type _Score = tuple[float, Interval] | str  # Or why it is undefined.
_OF_RISKS = "auc", "calibration_intercept", "calibration_slope", "calibration_line_intercept"
_PERFECT_RANKING = "no pair of rows is out of order, so they cannot show how often one would be"
_NO_MIXED_FOLD = (
    "too few folds or sites hold rows both in and out of this class, and two folds' risks cannot "
    "be ranked together; use fewer, larger folds"
)


def log_frequencies(class_sizes: np.ndarray, rows: int) -> np.ndarray:
    """The log-probabilities (rows, classes) of a model that predicts the class frequencies."""
    return np.broadcast_to(np.log(class_sizes / class_sizes.sum()), (rows, len(class_sizes)))


def basic_scores(
    predictions: Predictions, assigned: np.ndarray, rule: Rule, baseline: np.ndarray
) -> BasicScores:
    """`baseline` holds, for each row, the log class frequencies of its model's training rows."""
    actual = predictions.actual
    count = len(predictions.classes)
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
    sampling: Sampling,
) -> FullScores:
    """With intervals and scores per class, which mean something only on rows not trained on."""
    actual = predictions.actual
    worst_brier = 1 if len(predictions.classes) == 2 else 2
    return {
        **basic_scores(predictions, assigned, rule, baseline),
        "cross_entropy_interval": loss_interval(predictions.losses, sampling),
        "misclassification_interval": proportion_interval(assigned != actual, sampling),
        "brier_interval": loss_interval(squared_errors(predictions), sampling, worst_brier),
        "expected_cost_interval": loss_interval(
            rule.costs[actual, assigned], sampling, rule.costs.max()
        ),
        "per_class": {
            name: _class_scores(predictions, assigned, label, sampling)
            for label, name in enumerate(predictions.classes)
        },
    }


def squared_errors(predictions: Predictions) -> np.ndarray:
    """Summed over classes, and halved for two so that it is the usual (p - y)^2."""
    errors = predictions.probabilities.copy()
    errors[np.arange(len(errors)), predictions.actual] -= 1
    return np.square(errors).sum(axis=1) / (2 if errors.shape[1] == 2 else 1)


def _class_scores(
    predictions: Predictions, assigned: np.ndarray, label: int, sampling: Sampling
) -> ClassScores:
    positive = predictions.actual == label
    called = assigned == label
    one_sided = f"{'every' if positive.all() else 'no'} row is in this class"
    found: dict[str, _Score] = dict.fromkeys(_OF_RISKS, one_sided)
    if positive.any() and not positive.all():
        found = _scores_of_risks(predictions.logits(label), positive, sampling)
    for name, chosen, reason in (
        ("sensitivity", positive, one_sided),
        ("specificity", ~positive, one_sided),
        ("ppv", called, "no row is assigned to this class"),
        ("npv", ~called, "every row is assigned to this class"),
    ):
        hits = (positive == called)[chosen]
        among_chosen = sampling.among(chosen)
        found[name] = reason
        if len(hits):
            found[name] = mean(hits, among_chosen.weights), proportion_interval(hits, among_chosen)

    scores: dict[str, Any] = {"rows": int(positive.sum())}
    undefined = {}
    for name, score in found.items():
        scores[name], scores[f"{name}_interval"] = (None, None) if isinstance(score, str) else score
        if isinstance(score, str):
            undefined[name] = score
        elif score[1] is None:
            is_perfect = name == "auc" and score[0] in (0, 1)
            undefined[f"{name}_interval"] = _PERFECT_RANKING if is_perfect else TOO_FEW_UNITS
    return cast(ClassScores, scores | {"undefined": undefined})


def _scores_of_risks(
    logits: np.ndarray, positive: np.ndarray, sampling: Sampling
) -> dict[str, _Score]:
    def with_interval(coefficient: Coefficient) -> _Score:
        return coefficient.estimate, coefficient.error.around(coefficient.estimate)

    found: dict[str, _Score] = dict.fromkeys(_OF_RISKS, _NO_MIXED_FOLD)
    intercept = calibration_intercept(logits, positive, sampling)
    found["calibration_intercept"] = with_interval(intercept) if intercept else NO_SLOPE
    ranking = auc(logits, positive, sampling)
    if ranking:
        found["auc"] = ranking.area, ranking.interval(positive, sampling)
        line = calibration_line(logits, positive, sampling)
        ends = (line, line) if isinstance(line, str) else map(with_interval, line)
        found["calibration_line_intercept"], found["calibration_slope"] = ends
    return found


def stage_scores(predictions: Predictions, order: list[int]) -> list[StageScores]:
    """Each stage of a chain on the rows that reach it. `order` lists all classes."""
    log_p = predictions.log_probabilities
    stages = []
    for place, label in enumerate(order[:-1]):
        reached = np.isin(predictions.actual, order[place:])
        own = log_p[:, label]
        later = np.logaddexp.reduce(log_p[:, order[place + 1 :]], axis=1)
        stage_log_p = np.column_stack([later, own]) - np.logaddexp(own, later)[:, None]
        losses = row_losses(stage_log_p, (predictions.actual == label).astype(int))[reached]
        sampling = predictions.sampling.among(reached)
        stage: StageScores = {
            "class": predictions.classes[label],
            "rows": len(losses),
            "cross_entropy": mean(losses, sampling.weights) if len(losses) else None,
            "cross_entropy_interval": loss_interval(losses, sampling) if len(losses) else None,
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
        sampling = predictions.sampling.among(rows)
        scores[name or MISSING] = full_scores(
            predictions.take(rows), assigned[rows], rule, baseline[rows], sampling
        )
    return scores


def fold_scores(predictions: Predictions, assigned: np.ndarray) -> list[FoldScores]:
    codes = predictions.fold_codes
    repeat = predictions.rows.repeat
    fold = predictions.rows.fold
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
