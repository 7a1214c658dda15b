"""Every command and feature on short, long and wide tables: its time, and how it grows."""

import re
import shutil
import warnings
from contextlib import chdir
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
import pandas as pd

import nnclass
from benchmarks.common import (
    NNCLASS,
    header,
    is_tiny,
    made_up_table,
    row,
    seconds,
    seconds_and_peak,
    sized,
    write_config,
)
from nnclass import limits

SHAPES = "400x20,8000x20,50000x20,500000x20,400x2000"
TINY_SHAPES = "100x21"
LOGISTIC = {"kind": "logistic"}
STATED = LOGISTIC | {"splines": ["x0", "x1", "x2"], "interactions": [["x0", "arm"], ["x3", "x4"]]}
# What each adds to a logistic regression's config.
FITS = {
    "logistic": {},
    "splines and interactions": {"model": STATED},
    "weights and groups": {"dataset": {"weight": "weight"}, "split": {"group": "person"}},
    "`impute: multiple`": {"dataset": {"impute": "multiple"}},
    "5 folds in time": {"split": {"time": "day", "folds": 5}},
    "`leave_out`": {"split": {"leave_out": "site"}},
    "`stability: 20`": {"stability": 20},
    "`explain`": {"explain": True},
    "`vary`, 3 penalties": {"vary": {"model.l2": [0.001, 0.01, 0.1]}},
    "network": {"model": {"kind": "network"}},
    "trees": {"model": {"kind": "trees"}},
    "auto": {"model": {"kind": "auto"}},
}


class Measurement(NamedTuple):
    cell: str
    seconds: float  # On the command line.
    gigabytes: float


def _write_tables(rows, columns):
    """Write table.csv, and more.csv with weights, groups and times too. Return the first."""
    random = np.random.default_rng(1)
    noise = pd.DataFrame(random.normal(size=(rows, columns - 20)).round(4)).add_prefix("noise")
    table = made_up_table(rows, 2).join(noise)
    table.to_csv("table.csv", index=False)
    more = table.assign(
        weight=random.uniform(1, 5, rows).round(2),
        person=np.arange(rows) // 4,
        day=np.arange(rows) // 10,
    )
    more.to_csv("more.csv", index=False)
    return table


def _fit_job(name, sections):
    """Its results are in a folder named after its first word."""
    dataset = sections.get("dataset", {})
    side_columns = {"weight", "person", "day"}
    used = {dataset.get("weight"), *sections.get("split", {}).values()}
    if side_columns & used:
        dataset = dataset | {"path": "more.csv", "drop": sorted(side_columns - used)}
    path = Path(re.search("[a-z]+", name)[0] + ".yaml")
    write_config(path, "table.csv", **{"model": LOGISTIC} | sections | {"dataset": dataset})
    return ["fit", path], partial(nnclass.fit, path), [f"results/{path.stem}"]


def _jobs(table):
    """For each: the command's words, its Python function, and the folders to remove before."""
    jobs = {f"`fit` {name}": _fit_job(name, sections) for name, sections in FITS.items()}
    if table.shape[1] > limits.IMPUTED_COLUMNS:
        del jobs["`fit` `impute: multiple`"]
    named = ["table.csv", "--target", "target"]
    runs = ["results/logistic", "results/auto"]
    jobs["`init`"] = ["init", *named], None, ["configs"]
    jobs["`check` auto"] = ["check", "auto.yaml"], None, []
    study = partial(nnclass.study, "table.csv", "target")
    if 3 * table.shape[1] < limits.LOGISTIC_PARAMETERS:
        jobs["`study`"] = ["study", *named], study, ["configs", "results/table-study"]
    for run in runs:
        kind = Path(run).name
        jobs[f"`predict` {kind}"] = (
            ["predict", run, "table.csv"],
            partial(nnclass.predict, run, table),
            [],
        )
        jobs[f"`evaluate` {kind}"] = (
            ["evaluate", run, "table.csv"],
            partial(nnclass.evaluate, run, table),
            [],
        )
    jobs["`evaluate --recalibrate slope`"] = (
        ["evaluate", runs[0], "table.csv", "--recalibrate", "slope"],
        partial(nnclass.evaluate, runs[0], table, recalibrate="slope"),
        [],
    )
    jobs["`compare`"] = ["compare", *runs, "--markdown"], partial(nnclass.compare, runs), []
    jobs["`baseline`"] = ["baseline"], nnclass.baseline, []
    return jobs


def _measure(words, function, folders):
    def clear():
        for folder in folders:
            shutil.rmtree(folder, ignore_errors=True)

    clear()
    on_the_command_line, gigabytes = seconds_and_peak(NNCLASS, *words)
    cell = f"{on_the_command_line:.1f}"
    if function:
        clear()
        with warnings.catch_warnings(action="ignore"):
            cell += f" / {seconds(function):.2f}"
    return Measurement(cell, on_the_command_line, gigabytes)


def every_job(shapes, only):
    """The jobs whose names match `only`, on tables of these shapes, such as "400x20,8000x20"."""
    shapes = shapes or sized(SHAPES, TINY_SHAPES)
    shapes = [tuple(map(int, shape.split("x"))) for shape in shapes.split(",")]
    if not is_tiny():  # A warm-up, so that imports stay out of Python's times.
        with TemporaryDirectory() as folder, chdir(folder):
            _write_tables(200, 20)
            nnclass.study("table.csv", "target")
    measurements = {}
    for shape in shapes:
        with TemporaryDirectory() as folder, chdir(folder):
            for name, job in _jobs(_write_tables(*shape)).items():
                if re.search(only, name):
                    measurements.setdefault(name, {})[shape] = _measure(*job)
    print("Seconds on the command line / in Python, with figures.\n")
    titles = (f"{rows:,} x {columns:,}" for rows, columns in shapes)
    header("", *titles, "Peak, GB", "Time x10", "Peak x10")
    for name, by_shape in measurements.items():
        cells = (by_shape[shape].cell if shape in by_shape else "" for shape in shapes)
        gigabytes = max(each.gigabytes for each in by_shape.values())
        row(name, *cells, f"{gigabytes:.2f}", *_growth(by_shape))


def _growth(by_shape):
    """Two cells: how many times the seconds and the memory grow with ten times the rows."""
    of_seconds = []
    of_memory = []
    for (rows, columns), short in by_shape.items():
        long = by_shape.get((10 * rows, columns))
        if long:
            of_seconds.append(f"{long.seconds / short.seconds:.1f}")
            of_memory.append(f"{long.gigabytes / short.gigabytes:.1f}")
    return ", ".join(of_seconds), ", ".join(of_memory)
