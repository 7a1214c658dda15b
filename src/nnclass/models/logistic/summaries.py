"""A logistic regression's coefficient and fit tables."""

from itertools import compress, product
from typing import Any

import numpy as np
lazy from scipy.special import stdtr, stdtrit

from nnclass.models.fitted import Records
from nnclass.models.logistic.estimation import Estimate
from nnclass.models.logistic.inference import Inference
from nnclass.models.logistic.likelihood import Likelihood

_COLUMNS = ["class", "term", "estimate", "std_error", "z", "p_value"]
_COLUMNS += ["odds_ratio", "odds_ratio_low", "odds_ratio_high", "note"]


def coefficient_records(inference: Inference, names: list[str], classes: list[str]) -> Records:
    kept = inference.is_kept
    estimates, errors, factors, degrees = (
        each[kept].T.ravel()
        for each in (inference.coefficients, inference.errors, *inference.quality.reference())
    )
    errors[np.isnan(factors)] = np.nan
    widened = errors / np.sqrt(factors)
    p_values = 2 * stdtr(degrees, -np.abs(estimates / widened))
    half = stdtrit(degrees, 0.975) * widened
    ratios = np.exp([estimates, estimates - half, estimates + half])
    numbers = np.array([estimates, errors, estimates / errors, p_values, *ratios]).T.tolist()
    notes = map(inference.note_for, factors.tolist())
    rows = zip(product(classes, compress(names, kept.tolist())), numbers, notes, strict=True)
    return [dict(zip(_COLUMNS, (*named, *own, note), strict=True)) for named, own, note in rows]


def estimate_records(inference: Inference, names: list[str], classes: list[str]) -> Records:
    """The coefficients alone, for predicting."""
    return [
        {"class": label, "term": names[at], "estimate": inference.coefficients[at, place].item()}
        for place, label in enumerate(classes)
        for at in np.flatnonzero(inference.is_kept)
    ]


def fit_record(
    found: Estimate, likelihood: Likelihood, remark: str, design_effects: float | None = None
) -> dict[str, Any]:
    """With `design_effects`, the AIC is Lumley and Scott's, as for svyglm, and there is no BIC."""
    counts = np.bincount(likelihood.labels, likelihood.weights)
    rows = len(likelihood.labels)
    others = likelihood.classes - 1
    deviance = -2 * found.log_likelihood
    size = found.effective_size
    return {
        "part": "",
        "method": found.method + remark,
        "rows": rows,
        "log_likelihood": -deviance / 2,
        "deviance": deviance,
        "df_residual": rows * others - size,
        "null_deviance": float(-2 * counts @ np.log(counts / rows)),
        "df_null": (rows - 1) * others,
        "aic": deviance + 2 * (size if design_effects is None else design_effects),
        "bic": deviance + float(np.log(rows)) * size if design_effects is None else None,
    }


def pooled_fit_record(records: list[dict[str, Any]]) -> dict[str, Any]:
    """The means over imputations."""
    methods = " or ".join(dict.fromkeys(record["method"] for record in records))
    varying = [key for key, value in records[0].items() if isinstance(value, float)]
    means = {key: float(np.mean([record[key] for record in records])) for key in varying}
    method = f"{methods}, pooled over {len(records)} imputations by Rubin's rules"
    return records[0] | means | {"method": method}
