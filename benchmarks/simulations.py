"""How often a study finds a gain or names a pair, rightly or wrongly."""

import re
import warnings
from contextlib import chdir
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

import nnclass
from benchmarks.common import CORES, header, row, sized

_SLOPES = np.array([1, -0.7, 0.5, 0.3])
_GROUP_ROWS = 8
# What each truth adds to straight log-odds in the first four columns.
_TRUTHS = {
    "Straight": lambda x: 0,
    "A product": lambda x: x[0] * x[1],
    "A weak product": lambda x: 0.4 * x[0] * x[1],
    "A bowl": lambda x: 0.6 * (x[2] ** 2 - 1),
    "A threshold": lambda x: 2.5 * (np.abs(x[3]) > 1) - 0.8,
    "Two waves": lambda x: np.sin(2.5 * x[0]) + np.sin(2.5 * x[4]),
    "A rule on three columns": lambda x: 4 * ((x[1] > 0) & (x[4] > 0) & (x[5] > 0)) - 0.5,
    "A product of three": lambda x: 1.5 * x[3] * x[4] * x[5],
}


class Case(NamedTuple):
    truth: str
    rows: int
    columns: int = 6
    intercept: float = 0.0
    has_groups: bool = False

    def table(self, seed):
        random = np.random.default_rng([self.rows, seed])
        x = random.normal(size=(self.columns, self.rows))
        extra = {}
        logits = np.full(self.rows, self.intercept)
        if self.has_groups:  # A patient's rows have like columns, and share a hidden risk.
            patients = np.arange(self.rows) // _GROUP_ROWS
            x = 0.6 * x + 0.8 * random.normal(size=x.shape)[:, patients]
            logits += random.normal(size=self.rows)[patients]
            extra["patient_id"] = [f"P{number}" for number in patients]
        logits += _SLOPES @ x[:4] + _TRUTHS[self.truth](x)
        is_event = logits + random.logistic(size=self.rows) > 0
        return pd.DataFrame(x.T.round(4)).add_prefix("x").assign(**extra, y=is_event)

    def cells(self):
        remarks = ["rare events"] * (self.intercept < 0) + ["groups"] * self.has_groups
        return ", ".join([self.truth, *remarks]), f"{self.rows:,}", self.columns


class Found(NamedTuple):
    gain: bool
    any_pair: bool
    true_pair: bool


def found_in(case, seed):
    with TemporaryDirectory() as folder, chdir(folder), warnings.catch_warnings(action="ignore"):
        case.table(seed).to_csv("table.csv", index=False)
        comparison = nnclass.study("table.csv", "y", plots=False, jobs=1).comparison
    pairs = re.findall(r"'x\d+:x\d+'", " ".join(comparison.answer))
    gain = any(entry.verdict == "better" for entry in comparison.entries)
    return Found(gain, bool(pairs), "'x0:x1'" in pairs)


def _rates(case, tables):
    found = Parallel(CORES)(delayed(found_in)(case, seed) for seed in range(tables))
    return Found(*(f"{rate:.0%}" for rate in np.mean(found, axis=0)))


def false_claims():
    """How often `study` finds a gain or names a pair where the log-odds are straight."""
    cases = [
        Case("Straight", 100),
        Case("Straight", 400),
        Case("Straight", 200, columns=100),
        Case("Straight", 1000, intercept=-3.5),
        Case("Straight", 800, has_groups=True),
        Case("Straight", 3000, columns=12),
        Case("Straight", 5000),
    ]
    tables = sized(40, 1)
    header("Truth", "Rows", "Columns", "Tables", "A gain is claimed", "A pair is named")
    for case in sized(cases, cases[:1]):
        rates = _rates(case, tables)
        row(*case.cells(), tables, rates.gain, rates.any_pair)


def power():
    """How often `study` finds a real gain, and names the pair where there is one."""
    cases = [
        Case("A product", 400),
        Case("A bowl", 400),
        Case("A threshold", 400),
        Case("Two waves", 400),
        Case("A rule on three columns", 400),
        Case("A product of three", 800),
        Case("A weak product", 3000, columns=12),
    ]
    tables = sized(40, 1)
    header("Truth", "Rows", "Columns", "Tables", "The gain is found", "The pair is named")
    for case in sized(cases, [Case("A product", 100)]):
        rates = _rates(case, tables)
        is_pair = case.truth in ("A product", "A weak product")
        row(*case.cells(), tables, rates.gain, rates.true_pair if is_pair else "")
