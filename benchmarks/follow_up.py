"""Risks by a horizon: whether they are right under censoring, and what that costs."""

import warnings
from contextlib import chdir
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import yaml
from joblib import Parallel, delayed
from scipy.special import expit

import nnclass
from benchmarks.common import (
    CORES,
    NNCLASS,
    afresh,
    command,
    has_r_packages,
    header,
    row,
    side_by_side,
    sized,
    skips,
)
from nnclass.evaluation.discrimination import auc
from nnclass.evaluation.intervals import Sampling

_SLOPES = np.array([0.7, 0.7, 0.4, 0.4])
_INTERCEPT = -1.0
_KINDS = "logistic", "network", "trees", "auto"
_FOLLOW_UP = {"time": "years", "censored": "alive", "horizon": 1}
# Each row's time of censoring, such that about 40% are censored before the horizon.
_CENSORINGS = {
    "At random": lambda table, random: random.exponential(1 / 0.62, len(table)),
    "By a predictor": lambda table, random: random.exponential(np.exp(-table["x0"]) / 0.62),
    "By a threshold": lambda table, random: random.exponential(
        np.where(table["x0"] > 0, 1 / 1.7, 1 / 0.1)
    ),
    "Log-normal": lambda table, random: np.exp(random.normal(0.1 - 0.5 * table["x0"], 0.9)),
}


def cohort(rows, censoring, random):
    """A table, and each row's true risk by one year, which is logistic in its four numbers."""
    table = pd.DataFrame(random.normal(size=(rows, 4)).round(4)).add_prefix("x")
    risks = expit(_INTERCEPT + table.to_numpy() @ _SLOPES)
    event = random.exponential(size=rows) / -np.log1p(-risks)
    end = np.asarray(_CENSORINGS[censoring](table, random))
    status = np.where(event <= end, "died", "alive")
    return table.assign(years=np.minimum(event, end).round(5).clip(1e-5), status=status), risks


def _fit(table, model, split, name="run", follow_up=_FOLLOW_UP, **dataset):
    config = {"dataset": {"target": "status", "follow_up": follow_up, **dataset}}
    config |= {"model": model, "split": split}
    return nnclass.fit(config, data=table, name=name, plots=False, jobs=1)


def _in_scratch(measure, *arguments):
    with TemporaryDirectory() as folder, chdir(folder), warnings.catch_warnings(action="ignore"):
        return measure(*arguments)


def _for_seeds(measure, tables, *arguments):
    work = (delayed(_in_scratch)(measure, *arguments, seed) for seed in range(tables))
    return np.array(Parallel(CORES)(work), float)


def _errors_of_mean_risk(censoring, rows, seed):
    table, risks = cohort(rows, censoring, np.random.default_rng(seed))
    split = {"test_fraction": 0.2}
    runs = [_fit(table, {"kind": kind}, split, kind) for kind in _KINDS]
    plain = _FOLLOW_UP | {"censoring": "kaplan-meier"}
    runs.append(_fit(table, {"kind": "logistic"}, split, "plain", plain))
    errors = [nnclass.predict(run, table)["p_died"].mean() - risks.mean() for run in runs]
    return [((table["status"] == "alive") & (table["years"] < 1)).mean(), *errors]


def mean_risks():
    """The mean predicted risk less the true one, averaged over tables."""
    tables = sized(20, 1)
    rows = sized(4000, 200)
    print(f"In {tables} tables of {rows:,} rows. In brackets is the standard error.\n")
    header("Censoring", "Censored", *_KINDS, "logistic, by Kaplan-Meier")
    for censoring in sized(_CENSORINGS, ["By a predictor"]):
        censored, *errors = _for_seeds(_errors_of_mean_risk, tables, censoring, rows).T
        cells = (f"{each.mean():+.3f} ({each.std() / tables**0.5:.3f})" for each in errors)
        row(censoring, f"{censored.mean():.0%}", *cells)


def _true_scores(result):
    """Those of a fitted logistic regression on many new rows, from their true risks."""
    x = np.random.default_rng(1).normal(size=(100_000, 4))
    truth = expit(_INTERCEPT + x @ _SLOPES)
    estimates = result.table("coefficients")["estimate"].to_numpy()
    risks = expit(estimates[0] + x @ estimates[1:])
    both = Sampling(weights=np.append(truth, 1 - truth))
    return {
        "cross_entropy": -np.mean(truth * np.log(risks) + (1 - truth) * np.log1p(-risks)),
        "brier": np.mean(truth * (1 - risks) ** 2 + (1 - truth) * risks**2),
        "auc": auc(np.tile(risks, 2), np.arange(200_000) < 100_000, both).area,
        "observed_expected": truth.mean() / risks.mean(),
    }


def _what_holds(censoring, seed):
    table, _ = cohort(sized(1500, 300), censoring, np.random.default_rng(seed))
    logistic = {"kind": "logistic"}
    result = _fit(table, logistic, {"test_fraction": 0.4})
    ends = np.log(result.table("coefficients")[["odds_ratio_low", "odds_ratio_high"]].to_numpy())
    truths = np.append(_INTERCEPT, _SLOPES)
    holds = list((ends[:, 0] < truths) & (truths < ends[:, 1]))[:3]
    test = result.metrics["test"]
    scores = test | test["per_class"]["died"]
    for name, truth in _true_scores(result).items():
        low, high = scores[f"{name}_interval"]
        holds.append(low < truth < high)
    # Each lacks one of two equally useful columns, on neither of which censoring depends.
    runs = [_fit(table, logistic, {"folds": 5}, name, drop=[name]) for name in ("x2", "x3")]
    return [*holds, nnclass.compare(runs).entries[1].verdict != "no clear difference"]


def coverage():
    """How often intervals hold their values, and how often equal models get a winner."""
    tables = sized(300, 1)
    print(f"In {tables} tables of 1,500 rows, by logistic regression.\n")
    scores = "Cross-entropy", "Brier score", "AUC", "Observed / expected"
    header("Censoring", "Intercept", "`x0`", "`x1`", *scores, "False verdicts")
    for censoring in "At random", "By a predictor":
        rates = _for_seeds(_what_holds, tables, censoring).mean(axis=0)
        row(censoring, *(f"{rate:.1%}" for rate in rates))


# The same job in R: fit with weights for censoring, predict, score and draw. Its weights are
# Kaplan and Meier's, and it avoids `plotCalibration`, whose time grows with the rows squared.
_R_SCRIPT = """
suppressMessages({library(mets); library(riskRegression); library(prodlim)})
rows <- data.table::fread("followed.csv", data.table = FALSE)
rows$cause <- as.integer(rows$status == "died")
is_test <- seq_len(nrow(rows)) %% 4 == 0
fit <- logitIPCW(Event(years, cause) ~ x0 + x1 + x2 + x3, rows[!is_test, ], time = 1)
rows$risk <- plogis(drop(model.matrix(~ x0 + x1 + x2 + x3, rows) %*% fit$coef))
data.table::fwrite(rows[c("risk", "status")], "predictions.csv")
test <- rows[is_test, ]
scores <- Score(list(model = test$risk), Hist(years, cause) ~ 1, test, times = 1, plots = "ROC")
capture.output(summary(fit), scores, file = "scores.txt")
test$group <- cut(test$risk, quantile(test$risk), include.lowest = TRUE)
png("figure%d.png", 1000, 1000, res = 200)
plotROC(scores)
test$tenth <- cut(test$risk, quantile(test$risk, 0:10 / 10), include.lowest = TRUE)
observed <- 1 - summary(survfit(Surv(years, cause) ~ tenth, test), times = 1, extend = TRUE)$surv
plot(tapply(test$risk, test$tenth, mean), observed)
plot(prodlim(Hist(years, cause) ~ group, test), type = "cuminc", xlim = c(0, 1))
invisible(dev.off())
"""


def _write_tables(rows, censoring, kind):
    """One table with follow-up, and one with as many rows that have plain labels."""
    random = np.random.default_rng(0)
    table, risks = cohort(rows, censoring, random)
    table.to_csv("followed.csv", index=False)
    labels = np.where(random.random(rows) < risks, "died", "alive")
    table.drop(columns="years").assign(status=labels).to_csv("plain.csv", index=False)
    for name, keys in ("followed", {"follow_up": _FOLLOW_UP}), ("plain", {}):
        dataset = {"kind": "table", "path": f"{name}.csv", "target": "status", **keys}
        Path(f"{name}.yaml").write_text(
            yaml.safe_dump({"dataset": dataset, "model": {"kind": kind}})
        )


def times():
    """`nnclass fit` with `follow_up`, beside a plain label and beside a script in R."""
    with_r = not skips("R's mets and riskRegression", has_r_packages("mets", "riskRegression"))
    header("Rows", "Model", "Plain label", "`follow_up`", "Ratio", "R", "Lead")
    cases = product([400, 20_000, 500_000], ["logistic", "trees"])
    for rows, kind in sized(cases, [(200, "logistic")]):
        with TemporaryDirectory() as folder, chdir(folder):
            _write_tables(rows, "By a predictor", kind)
            works = {
                name: afresh(command(NNCLASS, "fit", f"{name}.yaml"), "results")
                for name in ("plain", "followed")
            }
            if with_r and kind == "logistic":
                Path("job.R").write_text(_R_SCRIPT)
                works["R"] = command("Rscript", "job.R")
            spent = side_by_side(works, rounds=3 if rows < 100_000 else 1)
        ours = spent["followed"]
        of_r = [f"{spent['R']:.2f}", f"{spent['R'] / ours:.1f}x"] if "R" in spent else ["", ""]
        cells = f"{spent['plain']:.2f}", f"{ours:.2f}", f"{ours / spent['plain']:.2f}"
        row(f"{rows:,}", kind, *cells, *of_r)
