"""Whether verdicts and intervals keep their promised error rates."""

from collections import defaultdict
from contextlib import chdir
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import pyarrow as pa
from joblib import Parallel, delayed
from scipy.special import expit

import nnclass
from benchmarks.common import CORES, header, row
from nnclass.data.rows import RowFields
from nnclass.data.splitting.splitters import RowSplitter
from nnclass.evaluation import paired, scores
from nnclass.evaluation.decisions import rule_for
from nnclass.evaluation.predictions import Predictions
from nnclass.models.logistic.likelihood import Likelihood
from nnclass.models.loss import from_logits, row_losses

CLASSES = ["no", "yes"]


def _draw(random, rows, group_size=1):
    """Six equally useful predictors. Rows of a group share most of their values and luck."""
    shared = random.normal(size=(rows // group_size, 7)).repeat(group_size, axis=0)
    x = shared if group_size == 1 else 0.9 * shared + 0.436 * random.normal(size=(rows, 7))
    return x[:, :6], (0.5 * x[:, :6].sum(axis=1) + 1.7 * x[:, 6] > 0.5).astype(int)


def _rival_losses(x, labels, kept, held):
    """Two logistic regressions, each on its own half of the predictors."""
    losses = []
    for half in x[:, :3], x[:, 3:]:
        matrix = np.column_stack([np.ones(len(x)), half])
        logits = matrix[held] @ Likelihood(matrix[kept], labels[kept], 2).maximise().coefficients
        losses.append(row_losses(from_logits(logits), labels[held]))
    return losses[1] - losses[0]


def winner_rate(trials, rows, folds=0, repeats=1, group_size=1):
    random, winners = np.random.default_rng(0), 0
    groups = np.arange(rows) // group_size if group_size > 1 else None
    for _ in range(trials):
        x, labels = _draw(random, rows, group_size)
        if folds:
            known = RowFields(labels, pa.nulls(rows))
            partitions = [
                p for _ in range(repeats) for p in RowSplitter().folds(known, folds, random)
            ]
            gaps = [_rival_losses(x, labels, *partition) for partition in partitions]
            means, sizes = np.array([[gap.mean(), len(gap)] for gap in gaps]).T
            found = paired.over_folds(means, sizes, folds)
        else:
            kept, held = np.split(np.arange(rows), [rows * 3 // 4])
            found = paired.over_rows(
                _rival_losses(x, labels, kept, held), None if groups is None else groups[held]
            )
        winners += found.verdict != "no clear difference"
    return winners / trials


def verdicts(trials=2000):
    designs = {
        "Holdout": {},
        "Holdout, groups of 4": {"group_size": 4},
        "5 folds": {"folds": 5},
        "5 folds, 3 repeats": {"folds": 5, "repeats": 3},
        "10 folds": {"folds": 10},
    }
    print(f"How often a winner is declared between equally good models, in {trials:,} trials.\n")
    header("Split", "400 rows", "2,000 rows")
    for name, design in designs.items():
        row(name, *(f"{winner_rate(trials, rows, **design):.1%}" for rows in (400, 2000)))


def _scores(random, rows, group_size):
    """Of one fixed, somewhat miscalibrated model."""
    x, labels = _draw(random, rows, group_size)
    log_p = from_logits(0.6 * x[:, :5].sum(axis=1, keepdims=True) - 0.3)
    units = np.arange(rows) // group_size if group_size > 1 else None
    test, rule = (
        Predictions(CLASSES, log_p, RowFields(labels, pa.nulls(rows))),
        rule_for(None, CLASSES, np.ones(2)),
    )
    assigned = (expit(test.logits(1)) > 0.5).astype(int)
    found = scores.full_scores(test, assigned, rule, np.ones_like(log_p), units)
    return found | found["per_class"]["yes"]


def coverage_rates(trials, rows, group_size=1, population=2_000_000):
    random, covered = np.random.default_rng(0), defaultdict(float)
    truth = _scores(random, population, 1)
    for _ in range(trials):
        for key, interval in _scores(random, rows, group_size).items():
            if (name := key.removesuffix("_interval")) != key:
                covered[name] += (interval[0] <= truth[name] <= interval[1]) / trials
    return covered


def coverage(trials=2000):
    print(f"How often a 95% interval holds the value on two million rows, in {trials:,} trials.\n")
    header("Score", "100 rows", "1,000 rows", "1,000 in groups of 4")
    columns = [coverage_rates(trials, *design) for design in ((100, 1), (1000, 1), (1000, 4))]
    for name in columns[0]:
        row(f"`{name}`", *(f"{column[name]:.1%}" for column in columns))


def _study_wins(rows, interaction, seed):
    random = np.random.default_rng([rows, seed])
    x = random.normal(size=(rows, 6))
    logits = x[:, :4] @ [1, -0.7, 0.5, 0.3] + interaction * x[:, 0] * x[:, 1]
    table = pd.DataFrame(x).add_prefix("x").assign(y=logits + random.logistic(size=rows) > 0)
    with TemporaryDirectory() as folder, chdir(folder):
        table.to_csv("table.csv", index=False)
        entries = nnclass.study("table.csv", "y", plots=False, jobs=1).comparison.entries
    return any(entry.verdict == "better" for entry in entries)


def study():
    header("Truth", "Rows", "Tables", "A model beats logistic regression")
    for truth, interaction, rows, tables in (
        ("Linear", 0, 400, 100),
        ("Linear", 0, 2000, 100),
        ("With an interaction", 1, 2000, 200),
    ):
        wins = Parallel(CORES)(delayed(_study_wins)(rows, interaction, s) for s in range(tables))
        row(truth, f"{rows:,}", tables, f"{np.mean(wins):.1%}")
