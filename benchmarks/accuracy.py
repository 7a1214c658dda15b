"""`auto` beside other learners on a folder of tables, and built up on the article's split."""

import tempfile
import time
import warnings
from functools import partial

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
from benchmarks.common import CORES, KAGGLE, ROOT, have, header, made_up_table, row
from nnclass.models.ensemble.auto import portfolio

# Each learner takes training predictors, labels from 0, and test predictors.


def auto(train, labels, test):
    return nnclass.NNClassifier().fit(train, labels).predict_proba(test)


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
    """Folds run side by side on a thread each, so that XGBoost need not share out small tables."""
    import xgboost

    (train, test), classes = _one_hot(train, test), labels.max() + 1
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

    def fold(kept, held):
        fitted = xgboost.QuantileDMatrix(train[kept], labels[kept], max_bin=1024, nthread=1)
        watched = [(xgboost.DMatrix(train[held], labels[held], nthread=1), "fold")]
        stopping = {"evals": watched, "early_stopping_rounds": 100, "verbose_eval": False}
        model = xgboost.train(settings | {"nthread": 1}, fitted, 10_000, **stopping)
        p = model.inplace_predict(test, iteration_range=(0, model.best_iteration + 1))
        return p if classes > 2 else np.column_stack([1 - p, p])

    folds = StratifiedKFold(5, shuffle=True, random_state=0).split(train, labels)
    return np.mean(Parallel(CORES, "threading")(delayed(fold)(*each) for each in folds), axis=0)


def catboost(train, labels, test):
    from catboost import CatBoostClassifier

    text = list(train.select_dtypes(exclude="number"))
    train, test = (
        part.fillna(dict.fromkeys(text, "")).astype(dict.fromkeys(text, str))
        for part in (train, test)
    )
    model = CatBoostClassifier(verbose=False, allow_writing_files=False, thread_count=CORES)
    return model.fit(train, labels, cat_features=text).predict_proba(test)


LEARNERS = {
    "auto": auto,
    "logistic": partial(_scikit_learn, LogisticRegression),
    "sklearn_mlp": partial(_scikit_learn, partial(MLPClassifier, random_state=0)),
    "xgboost_bag": xgboost_bag,
    "catboost": catboost,
}


def _run(name, table):
    labels = pd.factorize(table["target"], sort=True)[0]
    predictors, test = (
        table.drop(columns=["target", "split"]),
        (table["split"] == "test").to_numpy(),
    )
    started = time.perf_counter()
    with warnings.catch_warnings(action="ignore"):
        probabilities = LEARNERS[name](predictors[~test], labels[~test], predictors[test])
    elapsed = time.perf_counter() - started
    return -np.log(probabilities[np.arange(test.sum()), labels[test]]).mean(), elapsed


def suite(folder, peers):
    if not have(folder):
        return
    names, found = ["auto", *peers], []
    for name in names:  # Imports and compiling stay out of the times.
        _run(name, made_up_table(200, classes=2).assign(split=["train", "test"] * 100))
    print("Test cross-entropy, with the seconds to fit and predict.\n")
    header("Table", "Rows", *names)
    for path in sorted(folder.glob("*.csv*")):
        table = pd.read_csv(path)
        found.append([_run(name, table) for name in names])
        row(
            path.name.split(".")[0],
            f"{len(table):,}",
            *(f"{loss:.4f} ({s:.1f})" for loss, s in found[-1]),
        )
    losses, times = np.array(found).T
    for at, name in enumerate(peers, 1):
        row(
            f"Loss over {name}'s, geometric mean",
            "",
            *(f"{x:.3f}" for x in np.exp(np.log(losses / losses[at]).mean(axis=1))),
        )
    row("Total seconds", "", *(f"{x:.1f}" for x in times.sum(axis=1)))
    print()
    for at, name in enumerate(peers, 1):
        worst, share = (losses[0] / losses[at]).max(), times[0].sum() / times[at].sum()
        print(f"auto over {name}: {share:.2f} of the time; worst ratio of losses {worst:.3f}")


def article():
    if not have(KAGGLE):
        return
    published = {"kind": "network", "hidden": [8], "step_size": 0.1, "iterations": 30000}
    adam = {"kind": "network", "hidden": [32], "activation": "silu", "optimizer": "adam"}
    adam |= {"batch_size": 128, "inputs": "squashed", "early_stopping": True, "averaging": 0.98}
    additive = portfolio(4000, 20, 3)["additive"].model_dump(exclude_none=True)
    steps = {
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
    header("Model", "Test cross-entropy, mean of seeds 1 to 3", "Range")
    with tempfile.TemporaryDirectory() as out:
        fit = partial(nnclass.fit, ROOT / "configs/kaggle/kaggle-auto.yaml", out=out, plots=False)
        for name, model in steps.items():
            results = (fit(overrides={"model": model, "seed": seed}) for seed in (1, 2, 3))
            losses = [result.metrics["test"]["cross_entropy"] for result in results]
            row(name, f"{np.mean(losses):.4f}", f"{min(losses):.4f} to {max(losses):.4f}")
