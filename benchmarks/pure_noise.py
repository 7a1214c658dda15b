"""Held-out and corrected AUCs where nothing can be predicted. Each should average 0.5."""

from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

import nnclass
from benchmarks.common import CORES, header, row, sized

LOGISTIC = {"kind": "logistic"}
DESCENT = {"kind": "network", "hidden": [4], "step_size": 1, "iterations": 300}
MODELS = {
    "logistic": LOGISTIC,
    "ridge": LOGISTIC | {"l2": 1},
    "network, by descent": DESCENT,
    "network": {"kind": "network"},
    "trees": {"kind": "trees"},
    "chain": {"kind": "chain", "stages": [{"class": "yes", "model": LOGISTIC}]},
    "ensemble": {"kind": "ensemble", "members": [LOGISTIC, DESCENT], "combine": "blend"},
    "auto": {"kind": "auto"},
}
SCHEMES = {
    "Holdout": {"split": {"test_fraction": 0.5}},
    "Folds": {"split": {"folds": 3}},
    "Groups": {"split": {"folds": 3, "group": "family"}},
    "Latest": {"split": {"time": "day", "test_fraction": 0.5}},
    "Periods": {"split": {"time": "day", "folds": 2}},
    "Sites": {"split": {"leave_out": "site"}},
    "Given folds": {"split": {"fold_column": "site"}},
    "Corrected": {"split": {"test_fraction": 0.1}, "stability": 2},
}
_COLUMNS = [f"x{number}" for number in range(8)]
_FEWER_TABLES = {"auto": 10, "network": 4}  # They take so many times as long.


def noise_table(rows, seed):
    """The rate of events differs between three sites, which follow one another in time."""
    random = np.random.default_rng(seed)
    site = np.arange(rows) * 3 // rows
    is_event = random.random(rows) < random.permutation([0.2, 0.35, 0.5])[site]
    table = pd.DataFrame(random.normal(size=(rows, len(_COLUMNS))), columns=_COLUMNS)
    day = np.arange(rows)
    return table.assign(site=site, day=day, family=day // 4, y=np.where(is_event, "yes", "no"))


def noise_auc(model, scheme, seed, rows):
    """The AUC that a fit to one table of noise reports: corrected if it can be, or held out."""
    config = {"dataset": {"target": "y", "predictors": _COLUMNS}, "model": model, **scheme}
    with TemporaryDirectory() as out:
        result = nnclass.fit(config, data=noise_table(rows, seed), out=out, plots=False, jobs=1)
    if "stability" in scheme:
        return result.table("optimism").set_index("score")["corrected"]["auc"]
    return result.metrics["test"]["per_class"]["yes"]["auc"]


def mean_aucs():
    """The mean AUC of every model under every scheme."""
    tables = sized(200, 2)
    rows = sized(240, 48)
    header("Model", "Tables", *SCHEMES, "Largest standard error")
    for name, model in MODELS.items():
        count = max(2, tables // _FEWER_TABLES.get(name, 1))
        areas = [
            Parallel(CORES)(delayed(noise_auc)(model, scheme, seed, rows) for seed in range(count))
            for scheme in SCHEMES.values()
        ]
        error = np.std(areas, axis=1, ddof=1).max() / count**0.5
        row(name, count, *(f"{mean:.3f}" for mean in np.mean(areas, axis=1)), f"{error:.3f}")
