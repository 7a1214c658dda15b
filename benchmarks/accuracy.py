"""The default models beside other learners, and `auto` built up on the article's split."""

import tempfile
import time
import warnings
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import nnclass
from benchmarks.common import (
    CORES,
    ROOT,
    SUITE,
    have,
    header,
    is_installed,
    is_tiny,
    kaggle_files,
    made_up_suite_table,
    row,
    sized,
    skips,
)
from benchmarks.outside import PEERS, is_installed_outside, run_outside
from nnclass.models.ensemble.portfolio import portfolio

_BEST_OF = "logistic", "xgboost_bag", "lightgbm_bag", "catboost", "autogluon"

# Each learner takes training predictors, labels from 0, and test predictors.


def _nnclass(model, train, labels, test):
    classifier = nnclass.NNClassifier(model, n_jobs=CORES, categorical=_text_columns(train))
    return classifier.fit(train, labels).predict_proba(test)


def _text_columns(train):
    """Text columns are levels, as they are for the peers."""
    return list(train.select_dtypes(exclude=["number", "bool"]))


def lightgbm_settings(classes):
    settings = {"eta": 0.04, "subsample": 0.8, "subsample_freq": 1, "colsample_bytree": 0.5}
    if classes > 2:
        return settings | {"objective": "multiclass", "num_class": classes, "verbosity": -1}
    return settings | {"objective": "binary", "verbosity": -1}


def lightgbm_bag(train, labels, test):
    import lightgbm

    levels = {
        name: pd.CategoricalDtype(train[name].dropna().unique()) for name in _text_columns(train)
    }
    train, test = (
        part.astype(levels).set_axis(range(part.shape[1]), axis=1) for part in (train, test)
    )
    classes = labels.max() + 1
    settings = lightgbm_settings(classes) | {"early_stopping_round": 50, "num_threads": 1}

    def fold(train_rows, validation_rows):
        fitted = lightgbm.Dataset(train.iloc[train_rows], labels[train_rows])
        watched = lightgbm.Dataset(train.iloc[validation_rows], labels[validation_rows])
        p = lightgbm.train(settings, fitted, 10_000, [watched]).predict(test, num_threads=1)
        return p if classes > 2 else np.column_stack([1 - p, p])

    return _bagged(fold, train, labels)


def _bagged(fold, train, labels):
    """Folds run side by side on a thread each, so that small tables need not be shared out."""
    folds = StratifiedKFold(5, shuffle=True, random_state=0).split(train, labels)
    return np.mean(Parallel(CORES, "threading")(delayed(fold)(*each) for each in folds), axis=0)


def _one_hot(train, test):
    train = pd.get_dummies(train, dummy_na=True)
    test = pd.get_dummies(test, dummy_na=True).reindex(columns=train.columns, fill_value=0)
    return train.to_numpy(float), test.to_numpy(float)


def _scikit_learn(model, train, labels, test):
    train, test = _one_hot(train, test)
    pipeline = make_pipeline(
        SimpleImputer(strategy="median", add_indicator=True), StandardScaler(), model()
    )
    return pipeline.fit(train, labels).predict_proba(test)


def xgboost_bag(train, labels, test):
    import xgboost

    train, test = _one_hot(train, test)
    classes = labels.max() + 1
    settings = {
        "eta": 0.03,
        "max_depth": 6,
        "subsample": 0.8,
        "colsample_bytree": 0.5,
        "max_bin": 1024,
    }
    settings |= (
        {"objective": "multi:softprob", "num_class": classes}
        if classes > 2
        else {"objective": "binary:logistic"}
    )

    def fold(train_rows, validation_rows):
        fitted = xgboost.QuantileDMatrix(
            train[train_rows], labels[train_rows], max_bin=1024, nthread=1
        )
        watched = [
            (xgboost.DMatrix(train[validation_rows], labels[validation_rows], nthread=1), "fold")
        ]
        stopping = {"evals": watched, "early_stopping_rounds": 100, "verbose_eval": False}
        model = xgboost.train(settings | {"nthread": 1}, fitted, 10_000, **stopping)
        p = model.inplace_predict(test, iteration_range=(0, model.best_iteration + 1))
        return p if classes > 2 else np.column_stack([1 - p, p])

    return _bagged(fold, train, labels)


LEARNERS = {
    "auto": partial(_nnclass, "auto"),
    "auto_without_trees": partial(_nnclass, {"kind": "auto", "trees": False}),
    "network": partial(_nnclass, "network"),
    "trees": partial(_nnclass, "trees"),
    "penalised": partial(_nnclass, {"kind": "logistic", "penalty": "auto"}),
    "lightgbm_bag": lightgbm_bag,
    "additive": partial(_nnclass, "additive"),
    "logistic": partial(_scikit_learn, LogisticRegression),
    "sklearn_mlp": partial(_scikit_learn, partial(MLPClassifier, random_state=0)),
    "xgboost_bag": xgboost_bag,
}


def loss_and_seconds(name, table):
    """A learner's test cross-entropy on a table in the suite's form, and its seconds."""
    labels = pd.factorize(table["target"], sort=True)[0]
    predictors = table.drop(columns=["target", "split"])
    test = (table["split"] == "test").to_numpy()
    parts = predictors[~test], labels[~test], predictors[test]
    if name in PEERS:
        probabilities, elapsed = run_outside(name, *parts)
    else:
        started = time.perf_counter()
        with warnings.catch_warnings(action="ignore"):
            probabilities = LEARNERS[name](*parts)
        elapsed = time.perf_counter() - started
    return -np.log(probabilities[np.arange(test.sum()), labels[test]]).mean(), elapsed


def _is_present(learner):
    if learner in PEERS:
        return is_installed_outside(learner)
    return learner != "xgboost_bag" or is_installed("xgboost")


def suite_folders(scratch):
    """The folders of the public tables. A tiny run writes one made-up table into `scratch`."""
    if not is_tiny():
        return [SUITE, SUITE.with_name("wider-suite")]
    # Under a real table's name, it has published losses to stand beside.
    made_up_suite_table(160, classes=3).to_csv(Path(scratch, "vehicle.csv.gz"), index=False)
    return [Path(scratch)]


def suite(folders, learners):
    """Learners, named with commas between, on every table in the folders. Both have defaults."""
    names = sized(
        ["auto", "network", "trees", "lightgbm_bag"], [*LEARNERS, "catboost", "ebm", "autogluon"]
    )
    if learners:
        names = learners.split(",")
    names = [name for name in names if not skips(name, _is_present(name))]
    with tempfile.TemporaryDirectory() as scratch:
        folders = folders or suite_folders(scratch)
        if all(map(have, folders)):
            paths = [path for folder in folders for path in folder.glob("*.csv*")]
            _compare_learners(names, sorted(paths, key=lambda path: path.name))


def _compare_learners(names, paths):
    """Published losses stand beside the learners that are run, where a table has them."""
    for name in set(names) - set(PEERS):  # Imports and compiling stay out of the times.
        loss_and_seconds(name, made_up_suite_table(200, classes=2))
    published = pd.read_csv(ROOT / "tests/published/peer-losses.csv")
    published = published.pivot(index="table", columns="peer", values="cross_entropy")
    best = published[list(_BEST_OF)].min(axis=1)
    published = published[[*_BEST_OF, "ridge_cv", "ebm"]].assign(best=best)
    print("Test cross-entropy, with the seconds to fit and predict.\n")
    header("Table", "Rows", *names, "Best peer")
    losses = {}
    total_seconds = np.zeros(len(names))
    for path in paths:
        title = path.name.split(".")[0]
        table = pd.read_csv(path)
        outcomes = [loss_and_seconds(name, table) for name in names]
        losses[title] = [loss for loss, _ in outcomes]
        total_seconds += [elapsed for _, elapsed in outcomes]
        cells = (f"{loss:.4f} ({elapsed:.1f})" for loss, elapsed in outcomes)
        row(title, f"{len(table):,}", *cells, published["best"].get(title, ""))
    losses = pd.DataFrame(losses, names).T
    peers = published.reindex(losses.index).dropna(axis=1, how="all").add_prefix("published ")
    for peer, peer_losses in (peers if peers.size else losses).items():
        by_learner = losses.div(peer_losses, axis=0).items()
        cells = (
            f"{np.exp(np.log(ratios).mean()):.3f} ({ratios.max():.2f})" for _, ratios in by_learner
        )
        row(f"Over {peer}: geometric mean (worst)", "", *cells, "")
    row("Total seconds", "", *(f"{total:.1f}" for total in total_seconds), "")


def shapes():
    """Two moons and rings, which no straight line parts."""
    from sklearn.datasets import make_circles, make_moons

    names = "logistic", "network", "auto"
    header("Table", "Training rows", *names)
    makers = {
        "Two moons": partial(make_moons, noise=0.2),
        "Rings": partial(make_circles, noise=0.1, factor=0.6),
    }
    test_rows = sized(5000, 20)
    for (title, make), rows in product(makers.items(), sized([300, 1500], [60])):
        x, y = make(rows + test_rows, random_state=0)
        table = pd.DataFrame(x, columns=["a", "b"]).assign(
            target=y, split=["train"] * rows + ["test"] * test_rows
        )
        row(title, f"{rows:,}", *(f"{loss_and_seconds(name, table)[0]:.3f}" for name in names))


def article():
    """From the article's network to `auto`, one change at a time."""
    with tempfile.TemporaryDirectory() as out:
        table, train_ids = kaggle_files(out)
        if not have(table):
            return
        files = {"dataset.path": str(table), "split.train_ids": str(train_ids)}
        fit = partial(nnclass.fit, ROOT / "configs/kaggle/kaggle-auto.yaml", out=out, plots=False)
        header("Model", "Test cross-entropy, mean of seeds 1 to 3", "Range")
        for name, model in _article_steps().items():
            losses = []
            for seed in sized([1, 2, 3], [1]):
                result = fit(overrides=files | {"model": model, "seed": seed})
                losses.append(result.metrics["test"]["cross_entropy"])
            row(name, f"{np.mean(losses):.4f}", f"{min(losses):.4f} to {max(losses):.4f}")


def _article_steps():
    published = {
        "kind": "network",
        "hidden": [8],
        "step_size": 0.1,
        "iterations": sized(30000, 100),
    }
    adam = {"kind": "network", "hidden": [32], "activation": "silu", "optimizer": "adam"}
    adam |= {"batch_size": 128, "inputs": "squashed", "early_stopping": True, "averaging": 0.98}
    additive = portfolio(4000, 20, 3, False)["additive"].spec.model_dump(exclude_none=True)
    return {
        "The article's (20, 8, 3) network": published,
        "32 SiLU units, Adam, early stopping, weight averaging": adam,
        "+ piecewise-linear curves on 16 quantile bins": adam | {"embedding": {"bins": 16}},
        "+ knots where the classes change": adam | {"embedding": {"bins": 16, "splits": 48}},
        "+ a table row for each repeated value": adam
        | {"embedding": {"bins": 16, "splits": 48, "exact": 3}},
        "+ no hidden layer, and l2 (auto's `additive` member)": additive,
        "+ bagged over 5 folds": {"kind": "ensemble", "members": [additive], "folds": 5},
        "+ blended with the other members: `auto`": {"kind": "auto"},
    }
