"""Whether verdicts and intervals keep their promised error rates."""

from contextlib import chdir
from dataclasses import replace
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import pyarrow as pa
from joblib import Parallel, delayed

import nnclass
from benchmarks.common import CORES, header, row, sized
from nnclass.data.fields import SITE, RowFields
from nnclass.data.splitters import FieldSplitter, RowSplitter, TimeSplitter
from nnclass.evaluation import paired
from nnclass.evaluation.predictions import Predictions
from nnclass.models.logistic.likelihood import Likelihood
from nnclass.models.logistic.solver import maximise
from nnclass.models.loss import from_logits, row_losses

CLASSES = ["no", "yes"]


def _draw(random, rows, group_size=1):
    """Six equally useful predictors. Rows of a group share most of their values and luck."""
    shared = random.normal(size=(rows // group_size, 7)).repeat(group_size, axis=0)
    x = shared if group_size == 1 else 0.9 * shared + 0.436 * random.normal(size=(rows, 7))
    return x[:, :6], (0.5 * x[:, :6].sum(axis=1) + 1.7 * x[:, 6] > 0.5).astype(int)


def _rival_losses(x, labels, train, test):
    """Two logistic regressions, each on its own half of the predictors."""
    losses = []
    for half in x[:, :3], x[:, 3:]:
        matrix = np.column_stack([np.ones(len(x)), half])
        logits = matrix[test] @ maximise(Likelihood(matrix[train], labels[train], 2)).coefficients
        losses.append(row_losses(from_logits(logits), labels[test]))
    return losses[1] - losses[0]


def winner_rate(trials, rows, folds=0, repeats=1, group_size=1):
    """The share of trials in which one of two equally good models is declared the better."""
    random = np.random.default_rng(0)
    winners = 0
    groups = np.arange(rows) // group_size if group_size > 1 else None
    for _ in range(trials):
        x, labels = _draw(random, rows, group_size)
        if folds:
            fields = RowFields.of(labels=labels, ids=pa.nulls(rows))
            partitions = [
                p for _ in range(repeats) for p in RowSplitter().folds(fields, folds, random)
            ]
            gaps = [_rival_losses(x, labels, *partition) for partition in partitions]
            means, sizes = np.array([[gap.mean(), len(gap)] for gap in gaps]).T
            difference = paired.over_folds(means, sizes, folds)
        else:
            train, test = np.split(np.arange(rows), [rows * 3 // 4])
            gaps = _rival_losses(x, labels, train, test)
            units = None if groups is None else groups[test]
            difference = paired.over_units(gaps, units, None, "", 1)
        if difference.verdict != "no clear difference":
            winners += 1
    return winners / trials


def verdicts():
    """False winners under random splits."""
    trials = sized(2000, 1)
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


def _drifting(random, rows, parts, spread, memory):
    """Each part has its own coefficients, which keep a share of the last one's departure."""
    departures = random.normal(size=(parts, 7)) * spread
    for at in range(1, parts):
        departures[at] = memory * departures[at - 1] + np.sqrt(1 - memory**2) * departures[at]
    part = np.sort(random.choice(parts, rows, p=random.dirichlet(np.full(parts, 4))))
    x = random.normal(size=(rows, 6))
    logits = (x * (0.5 + departures[part, :6])).sum(axis=1) + departures[part, 6]
    return x, (logits + random.logistic(size=rows) > 0.5).astype(int), part


def scheme_winner_rate(trials, rows, scheme, spread):
    """As `winner_rate`, for splits by site or time between which the truth differs by `spread`."""
    random = np.random.default_rng(0)
    winners = 0
    for _ in range(trials):
        if scheme == "sites":
            x, labels, part = _drifting(random, rows, 8, spread, 0)
            sites = pa.array(part.astype(str)).dictionary_encode()
            fields = RowFields.of(labels=labels, ids=pa.nulls(rows), sites=sites)
            partitions = FieldSplitter(SITE).folds(fields, 8, random)
        else:
            x, labels, part = _drifting(random, rows, 200, spread, 0.5)
            fields = RowFields.of(labels=labels, ids=pa.nulls(rows), times=part)
            partitions = (
                TimeSplitter().folds(fields, 5, random)
                if scheme == "periods"
                else [TimeSplitter().hold_out(fields, rows // 4, random)]
            )
        tests = [test for _, test in partitions]
        scored = fields.take(np.concatenate(tests))
        if len(tests) > 1:
            fold = np.repeat(np.arange(len(tests)) + 1, list(map(len, tests)))
            scored = replace(scored, fold=fold, repeat=np.ones_like(fold))
        gaps = np.concatenate([_rival_losses(x, labels, *each) for each in partitions])
        difference = paired.between(Predictions(CLASSES, np.zeros((len(gaps), 2)), scored), gaps)
        if difference.verdict != "no clear difference":
            winners += 1
    return winners / trials


def schemes():
    """False winners under splits by time and by site."""
    trials = sized(2000, 1)
    header("Split", "Alike, 400 rows", "2,000", "Unlike, 400 rows", "2,000")
    names = {"latest": "`time`", "periods": "`time`, 5 folds", "sites": "`leave_out`, 8 sites"}
    for scheme, name in names.items():
        rates = Parallel(CORES)(
            delayed(scheme_winner_rate)(trials, rows, scheme, spread)
            for spread in (0, 0.3)
            for rows in (400, 2000)
        )
        row(name, *(f"{rate:.1%}" for rate in rates))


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
    """How often `study` finds a model that beats logistic regression, rightly or wrongly."""
    cases = [
        ("Linear", 0, 400, 100),
        ("Linear", 0, 2000, 100),
        ("With an interaction", 1, 2000, 200),
    ]
    header("Truth", "Rows", "Tables", "A model beats logistic regression")
    for truth, interaction, rows, tables in sized(cases, [("With an interaction", 1, 100, 1)]):
        wins = Parallel(CORES)(delayed(_study_wins)(rows, interaction, s) for s in range(tables))
        row(truth, f"{rows:,}", tables, f"{np.mean(wins):.1%}")
