"""Whether imputed coefficients' intervals hold the truth, where blanks depend on other values."""

from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy.special import expit

import nnclass
from benchmarks.common import CORES, header, row, sized

TRUTH = pd.Series({"x": 0.8, "z": 0.5, "arm=b": -0.6})


def coefficients(impute, rows, seed):
    """The coefficient table, for the terms in TRUTH, of a fit to one drawn table."""
    random = np.random.default_rng(seed)
    z = random.normal(size=rows)
    x = 0.6 * z + 0.8 * random.normal(size=rows)
    arm = z + random.logistic(size=rows) > 0
    y = TRUTH.to_numpy() @ [x, z, arm] + random.logistic(size=rows) > 0
    table = pd.DataFrame({"x": x, "z": z, "arm": np.where(arm, "b", "a"), "y": y})
    table["x"] = table["x"].mask(random.random(rows) < expit(0.7 * z - y))
    table["arm"] = table["arm"].mask(random.random(rows) < 0.15)
    table["part"] = np.where(np.arange(rows) < 20, "test", "train")
    config = {
        "dataset": {"target": "y", "impute": impute},
        "split": {"column": "part"},
        "model": {"kind": "logistic"},
    }
    with TemporaryDirectory() as out:
        result = nnclass.fit(config, data=table, out=out, plots=False, jobs=1)
    return result.table("coefficients").set_index("term").loc[TRUTH.index]


def coverage():
    """Each coefficient's bias, and how often its 95% interval holds the truth."""
    trials = sized(1000, 1)
    header("`impute`", *(f"`{term}`: bias, coverage" for term in TRUTH.index))
    for impute in "median", "multiple":
        fits = Parallel(CORES)(delayed(coefficients)(impute, 620, seed) for seed in range(trials))
        biases = np.mean([fit["estimate"] - TRUTH for fit in fits], axis=0)
        ratios = np.exp(TRUTH)
        covered = [ratios.between(fit["odds_ratio_low"], fit["odds_ratio_high"]) for fit in fits]
        row(
            f"`{impute}`",
            *map("{:+.2f}, {:.1%}".format, biases, np.mean(covered, axis=0), strict=True),
        )
