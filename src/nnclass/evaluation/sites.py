"""The rows of sites.csv: each left-out site's scores, and all of them pooled."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit, logit
lazy from scipy.optimize import minimize_scalar

from nnclass.data.fields import POOLED
from nnclass.data.spelling import sort_labels
from nnclass.evaluation.calibration import calibration_line, log_observed_expected
from nnclass.evaluation.discrimination import auc
from nnclass.evaluation.intervals import Sampling, StandardError, t_quantile
from nnclass.evaluation.predictions import Predictions, scored_labels
from nnclass.evaluation.score_types import Interval
from nnclass.models.fitted import Records

# Each score, with the function that brings it back from the scale on which it is pooled.
SCORES: dict[str, Callable[[float], float]] = {
    "auc": expit,
    "calibration_slope": float,
    "observed_expected": np.exp,
}


class _SiteScore(NamedTuple):
    """One site's score, on the scale on which it is pooled."""

    estimate: float
    error: StandardError


class _Range(NamedTuple):
    """A site's score or the pooled one, with its 95% intervals, on the scale of pooling."""

    estimate: float
    interval: Interval
    new_site: Interval = None  # Where the true score of one more site would lie.


def site_records(test: Predictions) -> Records:
    """A record for each scored class at each site, and then a pooled one for each class."""
    assert test.rows.sites is not None
    codes = test.rows.sites.indices.to_numpy()
    names = test.rows.sites.dictionary.to_pylist()
    present = sort_labels(test.rows.sites.unique().to_pylist())  # Others were all censored.
    sites = {name: test.take(np.flatnonzero(codes == names.index(name))) for name in present}
    records = []
    pooled_records = []
    for label in scored_labels(test.classes):
        scores_by_site = []
        for name, site in sites.items():
            scores = _site_scores(site, label)
            scores_by_site.append(scores)
            ranges = {
                key: _Range(score.estimate, score.error.around(score.estimate))
                for key, score in scores.items()
            }
            records.append(_record(name, site, label, ranges, _why_undefined(site, label)))
        pooled_records.append(_pooled_record(test, label, scores_by_site))
    return records + pooled_records


def _pooled_record(
    test: Predictions, label: int, scores_by_site: list[dict[str, _SiteScore]]
) -> dict[str, Any]:
    ranges = {}
    for key in SCORES:
        usable = [scores[key] for scores in scores_by_site if key in scores]
        if len(usable) > 1:
            estimates = np.array([score.estimate for score in usable])
            errors = np.array([score.error.value for score in usable])
            ranges[key] = _pool(estimates, errors)
    record = _record(POOLED, test, label, ranges, "fewer than two sites have this score")
    if not record["reason"] and any(len(scores) < len(SCORES) for scores in scores_by_site):
        record["reason"] = "each score is of the sites that have it"
    return record


def _pool(estimates: np.ndarray, errors: np.ndarray) -> _Range:
    """Pool sites by random-effects meta-analysis, as metafor's `rma` does."""
    between = _variance_between_sites(estimates, errors)
    precisions = 1 / (errors**2 + between)
    estimate = float(np.average(estimates, weights=precisions))
    variance = 1 / precisions.sum()
    # The spread between a few sites is itself unsure (Knapp and Hartung, 2003).
    degrees = len(estimates) - 1
    variance *= max(1, precisions @ (estimates - estimate) ** 2 / degrees)
    half = t_quantile(degrees) * float(np.sqrt(variance))
    interval = [estimate - half, estimate + half]
    if len(estimates) < 3:
        return _Range(estimate, interval)
    reach = t_quantile(len(estimates) - 2) * float(np.sqrt(variance + between))
    return _Range(estimate, interval, [estimate - reach, estimate + reach])


def _variance_between_sites(estimates: np.ndarray, errors: np.ndarray) -> float:
    """The variance of the sites' true scores, by restricted maximum likelihood."""

    def deviance(spread: float) -> float:
        precisions = 1 / (errors**2 + spread**2)
        residuals = estimates - np.average(estimates, weights=precisions)
        return precisions @ residuals**2 - np.log(precisions).sum() + np.log(precisions.sum())

    grid = np.linspace(0, 2 * np.ptp(estimates) + 1e-9, 200)  # It can have several minima.
    best = int(np.argmin([deviance(spread) for spread in grid]))
    bounds = grid[max(best - 1, 0)], grid[min(best + 1, len(grid) - 1)]
    return minimize_scalar(deviance, bounds=bounds, options={"xatol": 1e-10}).x ** 2


def _site_scores(site: Predictions, label: int) -> dict[str, _SiteScore]:
    """The scores that this site has an interval for."""
    positive = site.actual == label
    logits = site.logits(label)
    risks = site.probabilities[:, label]
    sampling = Sampling(site.units, site.weights)
    scores = {"observed_expected": _SiteScore(*log_observed_expected(risks, positive, sampling))}
    ranking = auc(logits, positive, sampling)
    if ranking:
        if 0 < ranking.area < 1:
            error = ranking.error(positive, sampling)
            scores["auc"] = _SiteScore(logit(ranking.area), ranking.error_of_logit(error))
        line = calibration_line(logits, positive, sampling)
        if not isinstance(line, str):
            scores["calibration_slope"] = _SiteScore(line.slope.estimate, line.slope.error)
    return {key: score for key, score in scores.items() if score.error.half_width() > 0}


def _why_undefined(site: Predictions, label: int) -> str:
    events = int((site.actual == label).sum())
    if events in (0, len(site)):
        kind = "every row is an event" if events else "no events"
        return f"{kind}, so observed / expected adds half a row to each class"
    return "too few events or groups, or the predictions separate them perfectly"


def _record(
    name: str, rows: Predictions, label: int, ranges: dict[str, _Range], reason: str
) -> dict[str, Any]:
    """One row of sites.csv. It gives the `reason` only if it lacks some score."""
    record: dict[str, Any] = {
        "site": name,
        "class": rows.classes[label],
        "rows": len(rows),
        "events": int((rows.actual == label).sum()),
    }
    new_site_columns: dict[str, float | None] = {}
    for key, from_scale in SCORES.items():
        score = ranges.get(key)
        record[key] = float(from_scale(score.estimate)) if score else None
        record |= _end_columns(key, score.interval if score else None, from_scale)
        new_site_columns |= _end_columns(
            f"{key}_new", score.new_site if score else None, from_scale
        )
    return record | new_site_columns | {"reason": None if len(ranges) == len(SCORES) else reason}


def _end_columns(
    prefix: str, interval: Interval, from_scale: Callable[[float], float]
) -> dict[str, float | None]:
    if interval is None:
        return {f"{prefix}_low": None, f"{prefix}_high": None}
    low, high = interval
    return {f"{prefix}_low": float(from_scale(low)), f"{prefix}_high": float(from_scale(high))}
