"""The rows of sites.csv: each left-out site's scores, and all of them pooled."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import expit, logit

from nnclass.data.fields import POOLED
from nnclass.data.spelling import sort_labels
from nnclass.data.weights import mean
from nnclass.evaluation.calibration import calibration_line
from nnclass.evaluation.discrimination import auc
from nnclass.evaluation.intervals import Sampling, StandardError, error_of_mean
from nnclass.evaluation.pooling import pool
from nnclass.evaluation.predictions import Predictions, scored_labels
from nnclass.models.fitted import Records

# From the scale on which each is pooled.
SCORES: dict[str, Callable[[float], float]] = {
    "auc": expit,
    "calibration_slope": float,
    "observed_expected": np.exp,
}
type OnScale = dict[str, tuple[float, StandardError]]


def site_records(test: Predictions) -> Records:
    assert test.rows.sites is not None
    codes = test.rows.sites.indices.to_numpy()
    names = test.rows.sites.dictionary.to_pylist()
    sites = {
        name: test.take(np.flatnonzero(codes == names.index(name))) for name in sort_labels(names)
    }
    records = []
    pooled = []
    for label in scored_labels(test.classes):
        found = {name: _scores(own, label) for name, own in sites.items()}
        for name, own in sites.items():
            ends = {
                key: [value, *(error.around(value) or [])]
                for key, (value, error) in found[name].items()
            }
            records.append(_record(name, own, label, ends, _why_undefined(own, label)))
        ends = {}
        for key in SCORES:
            usable = [scores[key] for scores in found.values() if key in scores]
            if len(usable) > 1:
                joint = pool(*np.array([(value, error.value) for value, error in usable]).T)
                ends[key] = [joint.estimate, *joint.interval, *(joint.new_site or [])]
        record = _record(POOLED, test, label, ends, "fewer than two sites have this score")
        if not record["reason"] and any(len(scores) < len(SCORES) for scores in found.values()):
            record["reason"] = "each score is of the sites that have it"
        pooled.append(record)
    return records + pooled


def _scores(site: Predictions, label: int) -> OnScale:
    positive = site.actual == label
    found: OnScale = {}
    logits = site.logits(label)
    sampling = Sampling(site.units, site.weights)
    found["observed_expected"] = _observed_expected(site, label, sampling)
    ranking = auc(logits, positive, sampling)
    if ranking:
        if 0 < (area := ranking.area) < 1:
            error = ranking.error(positive, sampling)
            found["auc"] = logit(area), ranking.error_of_logit(error)
        line = calibration_line(logits, positive, sampling)
        if not isinstance(line, str):
            found["calibration_slope"] = line[1].estimate, line[1].error
    return {key: pair for key, pair in found.items() if pair[1].half_width() > 0}


def _observed_expected(
    site: Predictions, label: int, sampling: Sampling
) -> tuple[float, StandardError]:
    """Its logarithm. A site of one class may be the worst of all, so it is not left out."""
    positive = site.actual == label
    observed = mean(positive, site.weights)
    error = error_of_mean(positive.astype(float), sampling)
    if positive.all() or not positive.any():
        observed = (positive.sum() + 0.5) / (len(site) + 1)
        error = StandardError(math.sqrt(observed * (1 - observed) / len(site)), math.inf)
    expected = max(mean(site.probabilities[:, label], site.weights), 1e-300)
    return math.log(observed / expected), error._replace(value=error.value / observed)


def _why_undefined(site: Predictions, label: int) -> str:
    events = int((site.actual == label).sum())
    if events in (0, len(site)):
        kind = "every row is an event" if events else "no events"
        return f"{kind}, so observed / expected adds half a row to each class"
    return "too few events or groups, or the predictions separate them perfectly"


def _record(
    name: str, rows: Predictions, label: int, ends: dict[str, list[float]], reason: str
) -> dict[str, Any]:
    events = int((rows.actual == label).sum())
    record: dict[str, Any] = {
        "site": name,
        "class": rows.classes[label],
        "rows": len(rows),
        "events": events,
    }
    for endings, start in (("", "_low", "_high"), 0), (("_new_low", "_new_high"), 3):
        for key, back in SCORES.items():
            own = [float(back(value)) for value in ends.get(key, [])][start:]
            record |= {
                key + ending: own[at] if at < len(own) else None
                for at, ending in enumerate(endings)
            }
    return record | {"reason": None if len(ends) == len(SCORES) else reason}
