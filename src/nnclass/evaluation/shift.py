"""New rows beside those that a model was developed on: their predictors, and their scores."""

import math
from typing import Any

import numpy as np
lazy import pandas as pd

from nnclass.data.encoders.base import MISSING
from nnclass.data.sample import EncodedSample
from nnclass.data.weights import among, mean
from nnclass.evaluation.predictions import scored_labels
from nnclass.evaluation.score_types import FullScores
from nnclass.models.fitted import Records

_OVERALL = "cross_entropy", "baseline_cross_entropy", "brier", "misclassification"
_BY_CLASS = "auc", "calibration_intercept", "calibration_slope"


def predictor_records(sample: EncodedSample) -> Records:
    """Each number's mean and standard deviation after any transform, and each level's share."""
    design = sample.design
    records: Records = []
    for at, variable in enumerate(design.variables):
        values = design.values(at)
        weights = sample.weights
        if variable.levels is not None:
            shares = np.bincount(values, weights, len(variable.levels)) / len(values)
            for level, share in zip(variable.levels, shares.tolist(), strict=True):
                records.append(
                    {
                        "term": f"{variable.name}={level}",
                        "mean": share,
                        "sd": math.sqrt(max(0, share * (1 - share))),
                    }
                )
            continue
        known = design.observed(at)
        if (known).any():
            values = values[known]
            weights = among(weights, known)
        centre = mean(values, weights)
        spread = math.sqrt(mean(np.square(values - centre), weights))
        records.append({"term": variable.term or variable.name, "mean": centre, "sd": spread})
    return records


def shift_records(then: pd.DataFrame | None, now: EncodedSample) -> Records:
    """Largest first. `then` is the run's predictors.csv; without one there are only its medians."""
    before = {} if then is None else {row.term: row for row in then.itertuples()}
    medians = {
        each.name: each.fill
        for each in now.design.variables
        if not each.levels and not each.name.endswith(MISSING)
    }
    records = []
    for own in predictor_records(now):
        old = before.get(own["term"])
        difference = None
        if old is not None and (spread := math.sqrt((old.sd**2 + own["sd"] ** 2) / 2)):
            difference = (own["mean"] - old.mean) / spread
        earlier = (
            {"median_then": medians.get(own["term"])}
            if then is None
            else {"mean_then": old and old.mean}
        )
        records.append(
            {
                "term": own["term"],
                **earlier,
                "mean_now": own["mean"],
                "standardised_difference": difference,
            }
        )
    return sorted(records, key=lambda record: -abs(record["standardised_difference"] or 0))


def change_records(scores: dict[str, FullScores], classes: list[str]) -> Records:
    """One column for each set of scores, with the ends of its interval."""
    described = [classes[label] for label in scored_labels(classes)]
    lines: list[tuple[str, str]] = [("rows", ""), *(("class_rate", name) for name in classes)]
    lines += [(key, "") for key in _OVERALL] + [
        (key, name) for key in _BY_CLASS for name in described
    ]
    records = []
    for key, name in lines:
        record: dict[str, Any] = {"score": key, "class": name}
        for title, own in scores.items():
            found: Any = own["per_class"][name] if name else own
            if key == "class_rate":
                sizes = np.sum(own["confusion"], axis=1)
                found = {key: float(sizes[classes.index(name)] / sizes.sum())}
            low, high = found.get(f"{key}_interval") or (None, None)
            record |= {title: found[key], f"{title}_low": low, f"{title}_high": high}
        records.append(record)
    return records
