"""NNClassifier beside the libraries that it would replace."""

import warnings
from functools import partial

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from benchmarks.accuracy import lightgbm_settings
from benchmarks.common import CORES, header, made_up_table, row, seconds, side_by_side, sized, skips
from benchmarks.outside import is_installed_outside, run_outside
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
TINY_SHAPES = [(500, 4, 2), (500, 4, 3)]


def _problem(rows, columns, classes):
    """Correlated columns in unlike units."""
    random = np.random.default_rng(0)
    x = random.normal(size=(rows, columns)) + 0.5 * random.normal(size=(rows, 1))
    logits = x @ random.normal(size=(columns, classes)) / np.sqrt(columns)
    labels = (logits + random.gumbel(size=logits.shape)).argmax(axis=1)
    x = (x + random.normal(size=columns)) * random.lognormal(size=columns)
    return pd.DataFrame(x).add_prefix("x"), labels


# Each returns a function that gives the probabilities of some rows, which is not timed.


def _nnclass(x, labels):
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

    family = sm.MNLogit if labels.max() > 1 else sm.Logit
    matrix = np.column_stack([np.ones(len(x)), x])
    family(labels, matrix, check_rank=False, hasconst=True).fit(disp=False)


def _on_best_threads(work):
    """Each peer gets whichever number of threads suits it, set outside the time."""
    times = {}
    for threads in {1, CORES}:
        with threadpool_limits(threads):
            times[threads] = min(seconds(work) for _ in range(2))
    return min(times, key=times.get)


def logistic():
    """The time to fit an unpenalised logistic regression."""
    has_glum = not skips("glum", is_installed_outside("glum"))
    peers = {"scikit-learn": _scikit_learn, "statsmodels": _statsmodels}
    peers["statsmodels, unchecked"] = _bare_statsmodels
    print("Milliseconds to fit a DataFrame. The gap is to statsmodels' probabilities.\n")
    columns = "nnclass", "scikit-learn", "statsmodels", "glum", "statsmodels, unchecked"
    header("Rows", "Columns", "Classes", *columns, "Lead", "Over the unchecked", "Gap")
    for rows, predictors, classes in sized(SHAPES, TINY_SHAPES):
        x, labels = _problem(rows, predictors, classes)
        works = {"nnclass": partial(_nnclass, x, labels)}
        with warnings.catch_warnings(action="ignore"):
            works |= {name: partial(fit, x, labels) for name, fit in peers.items()}
            threads = {name: _on_best_threads(works[name]) for name in peers}
            repeats = max(1, 50_000 // x.size * 4)
            times = side_by_side(works, 3 if x.size > 4e6 else 5, repeats, threads)
            probabilities = works["nnclass"]()(x[:500])
            exact = works["statsmodels"]()(x[:500])
        gap = np.abs(probabilities[:, -1] - exact.reshape(500, -1)[:, -1]).max()
        *checked, unchecked = (times[name] / times["nnclass"] for name in peers)
        if has_glum and classes == 2:
            times["glum"] = run_outside("glum", x, labels, x[:1], sized(max(5, repeats), 1))[1]
            checked.append(times["glum"] / times["nnclass"])
        cells = (f"{times[name] * 1e3:,.1f}" if name in times else "" for name in columns)
        row(
            *(f"{size:,}" for size in (rows, predictors, classes)),
            *cells,
            f"{min(checked):.2f}x",
            f"{unchecked:.2f}x",
            f"{gap:.0e}",
        )


def _five_boosters(x, labels):
    import lightgbm

    settings = lightgbm_settings(labels.max() + 1)
    rows = lightgbm.Dataset(x, labels)
    boosters = [lightgbm.train(settings | {"seed": seed}, rows, 200) for seed in range(5)]
    return lambda new: np.mean([each.predict(new, num_threads=CORES) for each in boosters], axis=0)


def predicting():
    """The time for a fitted `auto` to predict one row, a hundred, and very many."""
    print("Milliseconds to predict a DataFrame.\n")
    header("Trained on", "Rows", "`auto`", "Five LightGBM models of 200 rounds", "Lead")
    long, short, most_predicted = sized((8000, 1000, 100_000), (80, 60, 200))
    mixed = made_up_table(long + most_predicted).astype({"site": "category", "arm": "category"})
    mixed_labels = pd.factorize(mixed.pop("target"))[0]
    tables = {
        f"{long:,} x 20 numbers, 2 classes": _problem(long + most_predicted, 20, 2),
        f"{short:,} x 12 numbers, 2 classes": _problem(short + most_predicted, 12, 2),
        f"{long:,} x 20 with text and blanks, 3 classes": (mixed, mixed_labels),
    }
    for name, (x, labels) in tables.items():
        train = slice(len(x) - most_predicted)
        auto = NNClassifier("auto").fit(x[train], labels[train]).predict_proba
        boosters = _five_boosters(x[train], labels[train])
        for count, repeats in (1, 100), (100, 20), (most_predicted, 1):
            new = x[-count:]
            works = {"auto": partial(auto, new), "boosters": partial(boosters, new)}
            times = side_by_side(works, 3, repeats)
            cells = (f"{time * 1e3:,.2f}" for time in times.values())
            row(name, f"{count:,}", *cells, f"{times['boosters'] / times['auto']:.2f}x")
