"""NNClassifier beside the libraries that it would replace."""

import warnings
from functools import partial

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from benchmarks.accuracy import lightgbm_settings
from benchmarks.common import CORES, header, made_up_table, row, seconds, side_by_side
from benchmarks.outside import run_outside
from nnclass import NNClassifier

# Rows, columns and classes.
SHAPES = [
    (300_000, 35, 2),
    (60_000, 24, 4),
    (700, 12, 2),
    (8_000, 20, 2),
    (8_000, 20, 3),
    (40_000, 200, 2),
    (1_000_000, 8, 2),
    (10_000, 500, 2),
]


def _problem(rows, columns, classes):
    """Correlated columns in unlike units."""
    random = np.random.default_rng(0)
    x = random.normal(size=(rows, columns)) + 0.5 * random.normal(size=(rows, 1))
    logits = x @ random.normal(size=(columns, classes)) / np.sqrt(columns)
    labels = (logits + random.gumbel(size=logits.shape)).argmax(axis=1)
    x = (x + random.normal(size=columns)) * random.lognormal(size=columns)
    return pd.DataFrame(x).add_prefix("x"), labels


# Each returns a function that gives the probabilities of some rows, which is not timed.


def _own(x, labels):
    """With encoding, checks and standard errors."""
    return NNClassifier("logistic").fit(x, labels).predict_proba


def _scikit_learn(x, labels):
    from sklearn.linear_model import LogisticRegression

    return LogisticRegression(alpha=0, solver="newton-cholesky").fit(x, labels).predict_proba


def _statsmodels(x, labels):
    import statsmodels.api as sm

    fit = (sm.MNLogit if labels.max() > 1 else sm.Logit)(labels, sm.add_constant(x)).fit(disp=False)
    return lambda rows: fit.predict(sm.add_constant(rows)).to_numpy()


def _bare_statsmodels(x, labels):
    """On an array, with no search for constant or aliased columns."""
    import statsmodels.api as sm

    family, matrix = (
        sm.MNLogit if labels.max() > 1 else sm.Logit,
        np.column_stack([np.ones(len(x)), x]),
    )
    family(labels, matrix, check_rank=False, hasconst=True).fit(disp=False)


def _on_best_threads(work):
    """Each peer gets whichever number of threads suits it, set outside the time."""
    times = {}
    for threads in {1, CORES}:
        with threadpool_limits(threads):
            times[threads] = min(seconds(work) for _ in range(2))
    return min(times, key=times.get)


def logistic():
    peers = {"scikit-learn": _scikit_learn, "statsmodels": _statsmodels}
    peers["statsmodels, unchecked"] = _bare_statsmodels
    print("Milliseconds to fit a DataFrame. The gap is to statsmodels' probabilities.\n")
    columns = "nnclass", "scikit-learn", "statsmodels", "glum", "statsmodels, unchecked"
    header("Rows", "Columns", "Classes", *columns, "Lead", "Over the unchecked", "Gap")
    for shape in SHAPES:
        x, labels = _problem(*shape)
        works = {"nnclass": partial(_own, x, labels)}
        with warnings.catch_warnings(action="ignore"):
            works |= {name: partial(fit, x, labels) for name, fit in peers.items()}
            threads = {name: _on_best_threads(works[name]) for name in peers}
            repeats = max(1, 50_000 // x.size * 4)
            times = side_by_side(works, 3 if x.size > 4e6 else 5, repeats, threads)
            own, exact = (works[name]()(x[:500]) for name in ("nnclass", "statsmodels"))
        gap = np.abs(own[:, -1] - exact.reshape(500, -1)[:, -1]).max()
        *checked, unchecked = (times[name] / times["nnclass"] for name in peers)
        if shape[2] == 2:
            times["glum"] = run_outside("glum", x, labels, x[:1], max(5, repeats))[1]
            checked.append(times["glum"] / times["nnclass"])
        cells = (f"{times[name] * 1e3:,.1f}" if name in times else "" for name in columns)
        row(
            *(f"{size:,}" for size in shape),
            *cells,
            f"{min(checked):.2f}x",
            f"{unchecked:.2f}x",
            f"{gap:.0e}",
        )


def _five_boosters(x, labels):
    import lightgbm

    settings, rows = lightgbm_settings(labels.max() + 1), lightgbm.Dataset(x, labels)
    boosters = [lightgbm.train(settings | {"seed": seed}, rows, 200) for seed in range(5)]
    return lambda new: np.mean([each.predict(new, num_threads=CORES) for each in boosters], axis=0)


def predicting():
    print("Milliseconds to predict a DataFrame.\n")
    header("Trained on", "Rows", "`auto`", "Five LightGBM models of 200 rounds", "Lead")
    numbers = _problem(108_000, 20, 2)
    mixed = made_up_table(108_000).astype({"site": "category", "arm": "category"})
    tables = {
        "8,000 x 20 numbers, 2 classes": (*numbers, 8000),
        "1,000 x 12 numbers, 2 classes": (*_problem(101_000, 12, 2), 1000),
        "8,000 x 20 with text and blanks, 3 classes": (
            mixed.drop(columns="target"),
            pd.factorize(mixed["target"])[0],
            8000,
        ),
    }
    for name, (x, labels, rows) in tables.items():
        own = NNClassifier("auto").fit(x[:rows], labels[:rows]).predict_proba
        peer = _five_boosters(x[:rows], labels[:rows])
        for count, repeats in (1, 100), (100, 20), (100_000, 1):
            new = x[-count:]
            works = {"own": partial(own, new), "peer": partial(peer, new)}
            times = side_by_side(works, 3, repeats).values()
            mine, theirs = times
            row(
                name,
                f"{count:,}",
                *(f"{each * 1e3:,.2f}" for each in times),
                f"{theirs / mine:.2f}x",
            )
