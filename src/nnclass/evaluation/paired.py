"""The difference in a score between two runs on the same rows, and how sure it is.

Every interval of a difference is a `Difference`'s. `in_loss` makes one from two runs' predictions,
and `together` widens several so that they hold at once.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from nnclass.evaluation.calibration import calibration_intercept, calibration_line
from nnclass.evaluation.discrimination import auc
from nnclass.evaluation.intervals import Sampling, StandardError, error_of_mean, sums_by_unit
from nnclass.evaluation.luck import UNSEEN_PARAMETERS, Luck, luck_of_training, worst_luck
from nnclass.evaluation.max_t import effective_comparisons
from nnclass.evaluation.predictions import Predictions
from nnclass.evaluation.score_types import Verdict
from nnclass.evaluation.scores import squared_errors

_LARGEST_LOGIT = 700  # Another tool may give a class exactly 0 or 1.
_ROUNDING = 1e-9  # Below this, two runs differ only in how their numbers were written down.
_SHARE_FOR_A_GAIN = 0.8
_DEGREES_FOR_A_CORRELATION = 30  # With fewer, comparisons are taken to be independent.


@dataclass(frozen=True)
class Difference:
    """A run's score minus the baseline's, with its 95% interval."""

    estimate: float
    error: StandardError
    method: str
    speaks_of: str  # Whose difference the interval is to hold, and on what rows.
    # Each unit's part in the error, for the correlation with other differences on the same rows.
    influences: np.ndarray | None = field(default=None, repr=False, compare=False)
    comparisons: float = 1  # That the 5% is divided by.
    share_above: float = 0.5  # Of that chance of missing, the part that the high end has.

    @property
    def low(self) -> float:
        return self.estimate - self.error.half_width(self.comparisons / (2 - 2 * self.share_above))

    @property
    def high(self) -> float:
        return self.estimate + self.error.half_width(self.comparisons / (2 * self.share_above))

    @property
    def verdict(self) -> Verdict:
        if self.high < -_ROUNDING:
            return "better"
        if self.low > _ROUNDING:
            return "worse"
        return "no clear difference"


def in_loss(first: Predictions, second: Predictions) -> Difference | None:
    """The cross-entropy of `second` minus that of `first`, on the same rows in the same order.

    Returns None where there are too few units. `first` says how the rows were held out.
    """
    return between(first, second.losses - first.losses, luck_of_training(first, second))


def between(
    scored: Predictions, differences: np.ndarray, luck: Luck | None = None
) -> Difference | None:
    """The mean of the rows' differences, with an interval that suits how they were held out.

    Without the pair's `luck_of_training`, the differences must be of losses, and folds get a much
    wider interval than `in_loss` gives. Returns None where there are too few units.
    """
    if scored.rows.fold is not None and len(np.unique(scored.rows.fold)) < 2:
        return None
    units = scored.paired_units
    method = f"paired over {units.name}"
    models = "the fitted models"
    inflation = 1.0
    if scored.fold_codes is not None:
        luck = luck or worst_luck(scored, differences)
        method += f", allowing for {luck.name}"
        models = "the models that the folds fitted"
        inflation += luck.share
    error = error_of_mean(differences, Sampling(units.codes, scored.weights, inflation=inflation))
    if math.isnan(error.half_width()):
        return None
    estimate = scored.outcome.mean(differences)
    influences = sums_by_unit((differences - estimate) * scored.outcome.row_weights, units.codes)
    return Difference(estimate, error, method, f"{models}, {units.population}", influences)


def over_folds(differences: np.ndarray, rows: np.ndarray, folds: int) -> Difference | None:
    """Pool the folds' differences in loss by their `rows`, where the rows themselves are gone.

    `folds` is the number in one repeat. Training parts overlap, so Nadeau and Bengio (2003) take
    the variance of the mean of J folds as s^2 (1/J + 1/(folds - 1)). The luck of shrunken models
    needs 3/folds. Two folds can show none of the luck that they share, so they get None.
    """
    if folds < 3:
        return None
    count = len(differences)
    variance = differences.var(ddof=1) * (1 / count + 3 / folds)
    if variance > _ROUNDING**2:
        variance += UNSEEN_PARAMETERS / (rows.sum() * folds / count) ** 2
    return Difference(
        float(np.average(differences, weights=rows)),
        StandardError(math.sqrt(variance), count - 1),
        "paired over the folds' scores, with a cautious correction since no rows are stored",
        "the models that the folds fitted, on new rows like these",
    )


def together(
    differences: Sequence[Difference | None], are_losses: bool = True
) -> list[Difference | None]:
    """The same differences, widened so that all their intervals hold at once 95% of the time.

    The more alike they are, the less they are widened. Those that have `influences` must be on
    the same rows in the same order. One that cannot vary, as between copies, does not count.
    """
    family = [each for each in differences if each and each.error.value > _ROUNDING]
    if len(family) < 2:
        return list(differences)
    family.sort(key=lambda each: each.estimate)  # So that the runs' order changes no digit.
    comparisons = effective_comparisons(_correlations(family))
    # Of several runs, the question is whether any is better. So the end that decides that is
    # widened less than the other, though it is never nearer than it would be alone.
    share_above = min(_SHARE_FOR_A_GAIN, comparisons / 2) if are_losses else 0.5
    remark = f", and widened to hold for {len(family)} comparisons at once"
    return [
        replace(each, comparisons=comparisons, share_above=share_above, method=each.method + remark)
        if each
        else None
        for each in differences
    ]


def _correlations(family: list[Difference]) -> np.ndarray:
    """Those of the estimates. Where one is unknown it is 0, which widens the most."""
    by_length: dict[int, dict[int, np.ndarray]] = {}
    for place, each in enumerate(family):
        if each.influences is not None and each.error.degrees >= _DEGREES_FOR_A_CORRELATION:
            by_length.setdefault(len(each.influences), {})[place] = each.influences
    correlations = np.eye(len(family))
    for influences in by_length.values():
        places = list(influences)
        correlations[np.ix_(places, places)] = np.corrcoef(list(influences.values()))
    return correlations


def row_scores(predictions: Predictions) -> dict[str, np.ndarray]:
    """Each score as one value for each row, so that it can be paired as losses are.

    The values' weighted mean is the score. With more than two classes, that is the mean over
    classes. A score that is undefined for some class is absent.
    """
    present = np.unique(predictions.actual)
    labels = present[1:] if len(predictions.classes) == 2 or len(present) == 1 else present
    by_class = [_pseudo_values(predictions, label) for label in labels]
    scores = {"brier": squared_errors(predictions)}
    for name in "auc", "calibration_slope", "calibration_intercept":
        if by_class and all(name in values for values in by_class):
            scores[name] = np.mean([values[name] for values in by_class], axis=0)
    return scores


def _pseudo_values(predictions: Predictions, label: int) -> dict[str, np.ndarray]:
    """One class's scores that are not means over rows: each plus every row's influence on it."""
    sampling = predictions.sampling
    scale = len(predictions) / predictions.outcome.row_weights
    logits = predictions.logits(label).clip(-_LARGEST_LOGIT, _LARGEST_LOGIT)
    positive = predictions.actual == label
    values = {}
    ranking = auc(logits, positive, sampling)
    if ranking:
        values["auc"] = ranking.area + scale * ranking.influences
    line = calibration_line(logits, positive, sampling)
    if not isinstance(line, str):
        values["calibration_slope"] = line.slope.estimate + scale * line.slope.influences
    intercept = calibration_intercept(logits, positive, sampling)
    if intercept:
        values["calibration_intercept"] = intercept.estimate + scale * intercept.influences
    return values
