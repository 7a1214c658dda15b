"""Tuned logistic regression: its time beside cv.glmnet's, and its loss where there is no signal."""

import subprocess
import time
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from threadpoolctl import threadpool_limits

import nnclass
from benchmarks.common import has_r_packages, header, is_tiny, row, sized, skips

_MODEL = {"kind": "logistic", "penalty": "auto"}
_TEST_ROWS = 2000
# Five folds, as nnclass has, and not the default ten. It prints seconds and test cross-entropy.
_CV_GLMNET = """
suppressMessages(library(glmnet))
y <- factor(readBin("labels", "integer", rows + test_rows))
x <- matrix(readBin("cells", "double", length(y) * columns), ncol = columns, byrow = TRUE)
train_x <- x[1:rows, ]
family <- if (nlevels(y) == 2) "binomial" else "multinomial"
set.seed(1)
spent <- system.time(fit <- cv.glmnet(train_x, y[1:rows], family = family, nfolds = 5))
p <- drop(predict(fit, x[-(1:rows), ], s = "lambda.min", type = "response"))
if (nlevels(y) == 2) p <- cbind(1 - p, p)
cat(spent[["user.self"]] + spent[["sys.self"]], -mean(log(p[cbind(1:test_rows, y[-(1:rows)])])))
"""


def _correlated_table(rows, columns, classes):
    """Normal columns with correlations of 0.3, of which ten bear on the class."""
    random = np.random.default_rng(0)
    x = random.normal(size=(rows, columns)) * 0.7**0.5 + random.normal(size=(rows, 1)) * 0.3**0.5
    logits = x[:, :10] @ random.normal(size=(10, classes)) / 2
    return x, (logits + random.gumbel(size=logits.shape)).argmax(axis=1)


def _nnclass(x, labels, rows):
    """Processor seconds to fit the first rows, and the loss of each of the others."""
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        started = time.process_time()
        classifier = nnclass.NNClassifier(_MODEL, n_jobs=1).fit(x[:rows], labels[:rows])
        spent = time.process_time() - started
        probabilities = classifier.predict_proba(x[rows:])
    return spent, -np.log(probabilities[np.arange(len(probabilities)), labels[rows:]])


def _cv_glmnet(x, labels, rows):
    """Processor seconds inside cv.glmnet, and its mean loss on the later rows."""
    sizes = f"rows <- {rows}; test_rows <- {len(x) - rows}; columns <- {x.shape[1]}"
    with TemporaryDirectory() as folder:
        x.tofile(Path(folder, "cells"))
        labels.astype(np.int32).tofile(Path(folder, "labels"))
        printed = subprocess.check_output(["Rscript", "-e", sizes + _CV_GLMNET], cwd=folder)
    return map(float, printed.split())


def beside_glmnet():
    """`penalty: auto` and cv.glmnet's lasso, each on one core."""
    has_glmnet = has_r_packages("glmnet")
    if not has_glmnet and not is_tiny():
        print("Skipped: this needs R with glmnet.")
        return
    with_glmnet = not skips("R's glmnet", has_glmnet)
    shapes = [
        (400, 20, 2),
        (400, 2000, 2),
        (2000, 5, 2),
        (2000, 20, 2),
        (2000, 120, 2),
        (2000, 200, 2),
        (2000, 1000, 2),
        (2000, 20, 10),
        (8000, 20, 2),
        (8000, 20, 3),
        (375_000, 20, 2),
    ]
    _nnclass(*_correlated_table(110, 10, 2), rows=100)  # Imports and compiling are not timed.
    header("Rows", "Columns", "Classes", "nnclass", "cv.glmnet", "Lead", "Loss over cv.glmnet's")
    for rows, columns, classes in sized(shapes, [(200, 10, 3)]):
        x, labels = _correlated_table(rows + _TEST_ROWS, max(10, columns), classes)
        x = x[:, :columns]
        spent, losses = _nnclass(x, labels, rows)
        beside = ["", "", ""]
        if with_glmnet:
            theirs, their_loss = _cv_glmnet(x, labels, rows)
            beside = f"{theirs:.2f}", f"{theirs / spent:.1f}x", f"{losses.mean() / their_loss:.3f}"
        row(f"{rows:,}", f"{columns:,}", classes, f"{spent:.3f}", *beside)


def on_noise():
    """The test loss over that of the class rates, where no column bears on the class."""
    header("Rows", "Columns", "Event rate", "Mean", "Worst")
    shapes = [(30, 5, 0.5), (30, 300, 0.5), (100, 20, 0.05), (400, 20, 0.02), (400, 500, 0.3)]
    random = np.random.default_rng(0)
    for rows, columns, rate in sized(shapes, shapes[:1]):
        ratios = []
        for _ in range(sized(40, 2)):
            x = random.standard_t(5, size=(rows + _TEST_ROWS, columns))
            labels = (random.random(len(x)) < rate).astype(int)
            labels[:2] = 0, 1
            _, losses = _nnclass(x, labels, rows)
            rates = np.bincount(labels[:rows]) / rows
            ratios.append(losses.mean() / -np.log(rates[labels[rows:]]).mean())
        row(rows, columns, f"{rate:.0%}", f"{np.mean(ratios):.3f}", f"{max(ratios):.2f}")
