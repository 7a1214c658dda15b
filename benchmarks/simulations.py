"""How often a study finds a gain, rightly or wrongly."""

from contextlib import chdir
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

import nnclass
from benchmarks.common import CORES, header, row, sized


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
