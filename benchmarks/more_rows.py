"""Verdicts over tables and on shares of the rows, and the rows that would settle a verdict."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from benchmarks.common import header, row, sized
from nnclass.comparison.entries import Entry
from nnclass.comparison.over_tables import LogRatio, mean_over_tables
from nnclass.comparison.rows_needed import rows_needed
from nnclass.data.fields import RowFields
from nnclass.data.sample import Sample
from nnclass.data.shares import with_training_share
from nnclass.data.splits import Fold, Split
from nnclass.data.splitters import random_splitter
from nnclass.evaluation import paired
from nnclass.evaluation.predictions import Predictions
from nnclass.models.logistic.likelihood import Likelihood
from nnclass.models.logistic.solver import maximise
from nnclass.models.loss import from_logits
from nnclass.run.validate import held_out_predictions

CLASSES = ["no", "yes"]
_FOLDS = 10
_GROUP_SIZE = 4


def compared(random, rows, slopes, fraction=1.0, has_groups=False):
    """The entries of two cross-validated logistic regressions, each on three of six columns.

    `slopes` are the true coefficients of the baseline's columns and of the other's.
    """
    x = random.normal(size=(rows, 6))
    fields = {"ids": pa.array(np.arange(rows).astype(str))}
    if has_groups:
        groups = np.arange(rows) // _GROUP_SIZE
        x = 0.8 * x[groups] + 0.6 * random.normal(size=x.shape)
        fields["groups"] = pa.array(groups.astype(str)).dictionary_encode()
    labels = (x @ np.repeat(slopes, 3) + random.logistic(size=rows) > 0.5).astype(int)
    sample = Sample(None, None, np.arange(rows), RowFields.of(labels=labels, **fields))
    partitions = random_splitter(has_groups).folds(sample.rows, _FOLDS, random)
    split = Split(sample, None, [Fold.of(1, at, each) for at, each in enumerate(partitions, 1)])
    if fraction < 1:
        split = with_training_share(split, fraction, int(random.integers(2**31)))
    baseline, other = (_entry(half, labels, split) for half in (x[:, :3], x[:, 3:]))
    return _judged(other, baseline), baseline


def _entry(columns, labels, split):
    matrix = np.column_stack([np.ones(len(columns)), columns])

    def predicted(train, test):
        fit = maximise(Likelihood(matrix[train], labels[train], 2))
        return from_logits(matrix[test] @ fit.coefficients)

    by_fold = [predicted(fold.train, fold.test) for fold in split.folds]
    final_rows = split.final_train.positions
    final = Predictions(CLASSES, predicted(final_rows, final_rows), split.final_train.rows)
    predictions = held_out_predictions(CLASSES, split, by_fold).beside(final)
    return Entry("", float(predictions.losses.mean()), predictions=predictions)


def _judged(entry, baseline):
    gap = paired.in_loss(baseline.predictions, entry.predictions)
    return replace(entry, difference=gap.estimate, low=gap.low, high=gap.high, verdict=gap.verdict)


def _pool_of_tables(random, count, spread):
    """The log ratios of tables of 100 to 2,000 rows, on which neither model is better on average.

    `spread` is how far a table's own truth favours one of them.
    """
    ratios = []
    for _ in range(count):
        rows = round(np.exp(random.uniform(np.log(100), np.log(2000))))
        slopes = random.uniform(0.2, 1) * np.exp(spread * random.standard_t(5, size=2))
        ratios.append(LogRatio.of(*compared(random, rows, slopes.clip(0, 3))))
    return np.array(ratios)


def over_tables():
    """False verdicts over tables. Each trial draws its tables from a pool that was fitted once."""
    random = np.random.default_rng(0)
    pool_size = sized(1000, 3)
    trials = sized(5000, 2)
    counts = 2, 3, 5, 10, 30
    header("Tables", *counts)
    unlike = _pool_of_tables(random, pool_size, 0.4)
    skewed = unlike.copy()  # One model wins by much on a few tables, and loses a little on most.
    skewed[:, 0] = np.minimum(skewed[:, 0], 0)
    pools = {"Alike": _pool_of_tables(random, pool_size, 0), "Unlike": unlike, "Skewed": skewed}
    for name, pool in pools.items():
        pool[:, 0] -= pool[:, 0].mean()
        rates = []
        for count in counts:
            draws = pool[random.integers(pool_size, size=(trials, count))]
            verdicts = [mean_over_tables([LogRatio(*each) for each in d]).verdict for d in draws]
            rates.append(np.mean(np.array(verdicts) != "no clear difference"))
        row(name, *(f"{rate:.1%}" for rate in rates))


def power_at_the_rows_named():
    """How often a gain is found in as many rows as were named for it in smaller tables.

    The rows are named from each small table's own interval, moved to the true gain.
    """
    random = np.random.default_rng(0)
    trials = sized(200, 1)
    header("Units", "Present", "Named", "Found there")
    cases = [(400, (0.4, 0.5), False), (200, (0.4, 0.6), False), (400, (0.4, 0.55), True)]
    for rows, slopes, has_groups in cases:
        pairs = [compared(random, rows, slopes, has_groups=has_groups) for _ in range(trials)]
        gain = abs(np.mean([entry.difference for entry, _ in pairs]))
        named = [rows_needed(_centred(entry, -gain), baseline) for entry, baseline in pairs]
        named = [each for each in named if each]
        if not named:
            continue
        needed = round(np.median([each.needed for each in named]))
        larger = needed * rows // named[0].present
        found = [
            compared(random, larger, slopes, has_groups=has_groups)[0].verdict == "better"
            for _ in range(trials)
        ]
        row(named[0].unit, named[0].present, f"{needed:,}", f"{np.mean(found):.0%}")


def _centred(entry, difference):
    """The entry with its interval moved to lie about this difference."""
    high = entry.high - entry.difference + difference
    verdict = "no clear difference" if high > 0 else "better"
    return replace(entry, difference=difference, high=high, verdict=verdict)


def verdicts_on_shares():
    """False winners between equally good models that train on a share of each fold."""
    random = np.random.default_rng(0)
    trials = sized(400, 1)
    fractions = 0.1, 0.25, 0.5
    header("Rows", *(f"`train_fraction: {fraction}`" for fraction in fractions))
    for rows in 400, 2000:
        rates = []
        for fraction in fractions:
            entries = [compared(random, rows, (0.5, 0.5), fraction)[0] for _ in range(trials)]
            rates.append(np.mean([entry.verdict != "no clear difference" for entry in entries]))
        row(f"{rows:,}", *(f"{rate:.1%}" for rate in rates))
