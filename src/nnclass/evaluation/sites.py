"""The rows of sites.csv: each left-out site's scores, and all of them pooled."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import expit, logit

from nnclass.data.spelling import sort_labels
from nnclass.data.weights import mean
from nnclass.evaluation.calibration import calibration
from nnclass.evaluation.discrimination import auc_and_error
from nnclass.evaluation.intervals import Z, error_of_mean
from nnclass.evaluation.pooling import pool
from nnclass.evaluation.predictions import Predictions, scored_labels
from nnclass.models.fitted import Records

POOLED = "(pooled)"
# From the scale on which each is pooled.
SCORES: dict[str, Callable[[float], float]] = {
    "auc": expit,
    "calibration_slope": float,
    "observed_expected": np.exp,
}
type OnScale = dict[str, tuple[float, float]]  # An estimate and its standard error.


def site_records(test: Predictions) -> Records:
    assert test.rows.sites is not None
    codes, names = test.rows.sites.indices.to_numpy(), test.rows.sites.dictionary.to_pylist()
    sites = {
        name: test.take(np.flatnonzero(codes == names.index(name))) for name in sort_labels(names)
    }
    records, pooled = [], []
    for label in scored_labels(test.classes):
        found = {name: _scores(own, label) for name, own in sites.items()}
        for name, own in sites.items():
            ends = {
                key: [value, value - Z * error, value + Z * error]
                for key, (value, error) in found[name].items()
            }
            records.append(_record(name, own, label, ends, _why_undefined(own, label)))
        ends = {}
        for key in SCORES:
            if len(usable := np.array([own[key] for own in found.values() if key in own])) > 1:
                joint = pool(*usable.T)
                ends[key] = [joint.estimate, *joint.interval, *(joint.new_site or [])]
        pooled.append(_record(POOLED, test, label, ends, "fewer than two sites have this score"))
    return records + pooled


def _scores(site: Predictions, label: int) -> OnScale:
    positive = site.actual == label
    found: OnScale = {}
    if positive.all() or not positive.any():
        return found
    logits, units, weights = site.logits(label), site.units, site.weights
    area, error = auc_and_error(logits, positive, units, weights)
    if 0 < area < 1:
        found["auc"] = logit(area), error / (area * (1 - area))
    slope = calibration(logits, positive, units, weights)["calibration_slope"]
    if slope and slope[1]:
        found["calibration_slope"] = slope[0], (slope[1][1] - slope[0]) / Z
    observed, expected = mean(positive, weights), mean(site.probabilities[:, label], weights)
    error = error_of_mean(positive.astype(float), units, weights)[0]
    found["observed_expected"] = math.log(observed / max(expected, 1e-300)), error / observed
    return {key: pair for key, pair in found.items() if pair[1] > 0}


def _why_undefined(site: Predictions, label: int) -> str:
    events = int((site.actual == label).sum())
    if events in (0, len(site)):
        return "every row is an event" if events else "no events"
    return "too few events, or the predictions separate them perfectly"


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
