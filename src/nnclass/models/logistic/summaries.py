"""A logistic regression's coefficient and fit tables."""

import numpy as np

from nnclass.models.fitted import Records
from nnclass.models.logistic.estimation import Estimate
from nnclass.models.logistic.likelihood import Likelihood


def coefficient_records(
    found: Estimate, to_own_units: np.ndarray, names: list[str], classes: list[str]
) -> Records:
    from scipy.special import stdtr, stdtrit

    degrees = np.inf if found.degrees is None else found.degrees
    records: Records = []
    for place, label in enumerate(classes):
        block = slice(place * len(names), (place + 1) * len(names))
        estimates = to_own_units @ found.coefficients[:, place]
        with np.errstate(all="ignore"):
            errors = np.sqrt(
                (to_own_units @ found.covariance[block, block] * to_own_units).sum(axis=1)
            )
            columns = {
                "estimate": estimates,
                "std_error": errors,
                "z": estimates / errors,
                "p_value": 2 * stdtr(degrees, -np.abs(estimates / errors)),
                "odds_ratio": np.exp(estimates),
                "odds_ratio_low": np.exp(estimates - stdtrit(degrees, 0.975) * errors),
                "odds_ratio_high": np.exp(estimates + stdtrit(degrees, 0.975) * errors),
            }
        records += [
            {"class": label, "term": name, **{key: float(row[at]) for key, row in columns.items()}}
            for at, name in enumerate(names)
        ]
    return records


def fit_records(found: Estimate, likelihood: Likelihood) -> Records:
    counts, size = np.bincount(likelihood.labels, likelihood.weights), found.coefficients.size
    rows, others = len(likelihood.labels), likelihood.classes - 1
    deviance = -2 * likelihood.value(found.coefficients)
    statistics = {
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
    return [statistics]
