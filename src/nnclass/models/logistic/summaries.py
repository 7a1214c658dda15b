"""A logistic regression's coefficient and fit tables."""

from typing import Any

import numpy as np

from nnclass.models.fitted import Records
from nnclass.models.logistic.estimation import Estimate
from nnclass.models.logistic.inference import Inference
from nnclass.models.logistic.likelihood import Likelihood


def coefficient_records(inference: Inference, names: list[str], classes: list[str]) -> Records:
    from scipy.special import stdtr, stdtrit

    estimates, errors, degrees = inference.coefficients, inference.errors, inference.degrees
    with np.errstate(all="ignore"):
        columns = {
            "estimate": estimates,
            "std_error": errors,
            "z": estimates / errors,
            "p_value": 2 * stdtr(degrees, -np.abs(estimates / errors)),
            "odds_ratio": np.exp(estimates),
            "odds_ratio_low": np.exp(estimates - stdtrit(degrees, 0.975) * errors),
            "odds_ratio_high": np.exp(estimates + stdtrit(degrees, 0.975) * errors),
        }
    return [
        {"class": label, "term": names[at]}
        | {key: float(values[at, place]) for key, values in columns.items()}
        for place, label in enumerate(classes)
        for at in np.flatnonzero(inference.is_kept)
    ]


def fit_record(found: Estimate, likelihood: Likelihood) -> dict[str, Any]:
    counts, size = np.bincount(likelihood.labels, likelihood.weights), found.coefficients.size
    rows, others = len(likelihood.labels), likelihood.classes - 1
    deviance = -2 * likelihood.value(found.coefficients)
    return {
        "part": "",
        "method": found.method,
        "rows": rows,
        "log_likelihood": -deviance / 2,
        "deviance": deviance,
        "df_residual": rows * others - size,
        "null_deviance": float(-2 * counts @ np.log(counts / rows)),
        "df_null": (rows - 1) * others,
        "aic": deviance + 2 * size,
        "bic": deviance + float(np.log(rows)) * size,
    }


def pooled_fit_record(records: list[dict[str, Any]]) -> dict[str, Any]:
    """The means over imputations."""
    methods = " or ".join(dict.fromkeys(record["method"] for record in records))
    varying = [key for key, value in records[0].items() if isinstance(value, float)]
    means = {key: float(np.mean([record[key] for record in records])) for key in varying}
    method = f"{methods}, pooled over {len(records)} imputations by Rubin's rules"
    return records[0] | means | {"method": method}
