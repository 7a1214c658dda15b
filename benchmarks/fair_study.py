"""`nnclass study` as someone would write it with scikit-learn, LightGBM and matplotlib.

The same four kinds of model on the same number of folds and then on all rows, with paired
intervals, predictions, coefficients, stored models, and the same figures at the same resolution.
Fits run side by side on all cores. It writes no report, and checks nothing about the table.
"""

import json
import pickle
import sys
import warnings
from pathlib import Path

import lightgbm
import matplotlib
import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy import stats
from sklearn import metrics
from sklearn.calibration import calibration_curve
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, SplineTransformer, StandardScaler

NAMES = ["logistic", "splines", "network", "trees"]
COPIES = 5
FOLDS = 5


def encoder(x, splines):
    numbers = [SimpleImputer(strategy="median", add_indicator=True), StandardScaler()]
    steps = [
        (make_pipeline(*numbers), list(x.select_dtypes("number"))),
        (OneHotEncoder(drop="first", sparse_output=False), list(x.select_dtypes("category"))),
    ]
    if splines:
        basis = SplineTransformer(n_knots=3, degree=2, knots="quantile", include_bias=False)
        steps.append((make_pipeline(SimpleImputer(strategy="median"), basis), steps[0][1]))
    return make_column_transformer(*steps)


def fit(name, x, y):
    """A list of models to average. Networks and trees are bagged and stopped early."""
    warnings.simplefilter("ignore")
    if name in ("logistic", "splines"):
        model = LogisticRegression(alpha=1e-4, solver="newton-cholesky")
        return [make_pipeline(encoder(x, name == "splines"), model).fit(x, y)]
    if name == "network":
        settings = {"batch_size": 128, "learning_rate_init": 0.01, "n_iter_no_change": 15}
        settings |= {"early_stopping": True, "validation_fraction": 0.2, "max_iter": 300}
        networks = (
            MLPClassifier((64, 64), random_state=seed, **settings) for seed in range(COPIES)
        )
        return [make_pipeline(encoder(x, False), each).fit(x, y) for each in networks]
    settings = {
        "num_leaves": 16,
        "min_child_samples": 15,
        "max_bin": 127,
        "n_jobs": 1,
        "verbose": -1,
    }
    settings |= {"subsample": 0.8, "subsample_freq": 1, "feature_fraction_bynode": 0.3}
    settings |= {"force_row_wise": True}
    return [
        lightgbm.LGBMClassifier(n_estimators=5000, **settings).fit(
            x.iloc[train],
            y[train],
            eval_set=[(x.iloc[test], y[test])],
            callbacks=[lightgbm.early_stopping(20, verbose=False)],
        )
        for train, test in StratifiedKFold(COPIES, shuffle=True, random_state=0).split(x, y)
    ]


def fit_and_predict(name, x, y, train, test):
    models = fit(name, x.iloc[train], y[train])
    p = np.mean([model.predict_proba(x.iloc[test]) for model in models], axis=0)
    return models if len(train) == len(x) else None, p


def curves(y, p, label):
    """ROC, calibration and net benefit."""
    hits = y == label
    risks = p[:, label]
    thresholds = np.linspace(0.005, 0.95, 190)
    called = risks[:, None] >= thresholds
    benefit = (
        hits @ called.astype(float) - ~hits @ called.astype(float) * thresholds / (1 - thresholds)
    ) / len(y)
    observed, predicted = calibration_curve(hits, risks, n_bins=10, strategy="quantile")
    return metrics.roc_curve(hits, risks)[:2], (predicted, observed), (thresholds, benefit)


def draw(out, y, held_out, trained, models, gaps):
    matplotlib.use("Agg")
    import matplotlib.pyplot as plt
    import mpltern  # noqa: F401

    def figure(name, rows, columns, size, **options):
        whole, grid = plt.subplots(rows, columns, figsize=size, squeeze=False, subplot_kw=options)
        yield from grid.flat
        whole.savefig(out / f"{name}.png", dpi=200)
        plt.close(whole)

    def losses(axes, name):
        for model in models[name]:
            trees = getattr(model, "evals_result_", None)
            axes.plot(next(iter(trees["valid_0"].values())) if trees else model[-1].loss_curve_)

    labels = [1] if y.max() == 1 else range(y.max() + 1)
    few = slice(6000)
    lines = {(name, label): curves(y, held_out[name], label) for name in NAMES for label in labels}
    across = (4.7, 4.4) if len(labels) == 1 else (8.7, 3.3)
    for name, p in held_out.items():
        for axes, predicted in zip(
            figure(f"{name}-confusion", 1, 2, (6, 3.3)), (trained[name], p), strict=True
        ):
            counts = metrics.confusion_matrix(y, predicted.argmax(axis=1))
            axes.imshow(counts)
            for (true, assigned), count in np.ndenumerate(counts):
                axes.text(assigned, true, count)
        for axes in figure(f"{name}-roc", 1, 1, (4.8, 4.9)):
            for label in labels:
                axes.plot(*lines[name, label][0])
        for kind, title in (1, "calibration"), (2, "benefit"):
            for axes, label in zip(
                figure(f"{name}-{title}", 1, len(labels), across), labels, strict=True
            ):
                axes.plot(*lines[name, label][kind])
        for axes in (
            figure(f"{name}-ternary", 1, 1, (5.7, 5.7), projection="ternary")
            if y.max() == 2
            else ()
        ):
            axes.scatter(*p[few].T, c=y[few], s=4)
        for axes in figure(f"{name}-model", 1, 1, (5.6, 5)):
            if name in ("network", "trees"):
                losses(axes, name)
            else:
                ratios = np.exp(models[name][0][-1].coef_[-1][:30])
                axes.plot(ratios, models[name][0][0].get_feature_names_out()[:30], "o")
    bent = range(min(12, models["splines"][0][0].n_features_in_))
    slopes = models["splines"][0][-1].coef_[-1]
    for axes, at in zip(figure("splines-curves", 4, 3, (9.5, 11.6)), range(12), strict=True):
        axes.plot(np.polyval(slopes[at:][:3], np.linspace(-1, 1, 40)) if at in bent else [])
    for axes in figure("intervals", 1, 1, (5.2, 2)):
        axes.errorbar(
            [gap[0] for gap in gaps.values()],
            list(gaps),
            xerr=[gap[1] for gap in gaps.values()],
            fmt="o",
        )
    for at, axes in enumerate(figure("curves", len(labels), 3, (9.1, 3.1 * len(labels) + 0.3))):
        for name in NAMES:
            axes.plot(*lines[name, labels[at // 3]][at % 3])
    logits = {name: np.log(p[few] / (1 - p[few] + 1e-12) + 1e-12) for name, p in held_out.items()}
    for at, axes in enumerate(figure("logits", 3, len(labels), (3.5 * len(labels), 11))):
        other = NAMES[1 + at // len(labels)]
        label = labels[at % len(labels)]
        axes.scatter(logits["logistic"][:, label], logits[other][:, label], c=y[few], s=4)
    for at, axes in enumerate(
        figure("ternary", 2, 2, (9.1, 9.2), projection="ternary") if y.max() == 2 else ()
    ):
        axes.scatter(*held_out[NAMES[at]][few].T, c=y[few], s=4)
    for axes, name in zip(figure("loss", 1, 2, (8.1, 3.8)), NAMES[2:], strict=True):
        losses(axes, name)


def main(path, out):
    table = pd.read_csv(path)
    y = pd.factorize(table.pop("target"), sort=True)[0]
    x = table.astype(dict.fromkeys(table.select_dtypes(exclude="number"), "category"))
    folds = list(StratifiedKFold(FOLDS, shuffle=True, random_state=0).split(x, y))
    parts = [*folds, (np.arange(len(y)),) * 2]
    tasks = [(name, part) for name in NAMES[::-1] for part in parts]
    fits = Parallel(-1)(delayed(fit_and_predict)(name, x, y, *part) for name, part in tasks)
    held_out = {name: np.empty((len(y), y.max() + 1)) for name in NAMES}
    models = {}
    trained = {}
    for (name, (_, test)), (final, p) in zip(tasks, fits, strict=True):
        if final:
            models[name] = final
            trained[name] = p
        else:
            held_out[name][test] = p
    scores = {}
    gaps = {}
    for name, p in held_out.items():
        scores[name] = [metrics.log_loss(y[test], p[test]) for _, test in folds]
        pd.DataFrame(np.vstack([trained[name], p])).to_csv(out / f"{name}.csv")
        (out / f"{name}.pickle").write_bytes(pickle.dumps(models[name]))
        if name != "logistic":
            gap = np.subtract(scores[name], scores["logistic"])
            error = gap.std(ddof=1) * np.sqrt(1 / FOLDS + 1 / (FOLDS - 1))
            gaps[name] = gap.mean(), error * stats.t.ppf(1 - 0.025 / 3, FOLDS - 1)
    (out / "scores.json").write_text(json.dumps({name: np.mean(s) for name, s in scores.items()}))
    draw(out, y, held_out, trained, models, gaps)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
