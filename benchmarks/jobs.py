"""Every command and feature on short, long and wide tables: its time, and how it grows."""

import re
import shutil
import warnings
from contextlib import chdir
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import nnclass
from benchmarks.common import (
    NNCLASS,
    header,
    made_up_table,
    row,
    seconds,
    seconds_and_peak,
    write_config,
)
from nnclass import limits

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


def _write_tables(rows, columns):
    table, random = made_up_table(rows, 2), np.random.default_rng(1)
    noise = pd.DataFrame(random.normal(size=(rows, columns - 20)).round(4)).add_prefix("noise")
    (table := table.join(noise)).to_csv("table.csv", index=False)
    sides = {"weight": random.uniform(1, 5, rows).round(2), "person": np.arange(rows) // 4}
    table.join(pd.DataFrame(sides | {"day": np.arange(rows) // 10})).to_csv("more.csv", index=False)
    return table


def _fit_job(name, sections):
    """Its results are in a folder named after its first word."""
    dataset, sides = sections.get("dataset", {}), {"weight", "person", "day"}
    if sides & (used := {dataset.get("weight"), *sections.get("split", {}).values()}):
        dataset = dataset | {"path": "more.csv", "drop": sorted(sides - used)}
    path = Path(re.search("[a-z]+", name)[0] + ".yaml")
    write_config(path, "table.csv", **{"model": LOGISTIC} | sections | {"dataset": dataset})
    return ["fit", path], partial(nnclass.fit, path), [f"results/{path.stem}"]


def _jobs(table):
    """For each: the command's words, its Python function, and the folders to remove before."""
    jobs = {f"`fit` {name}": _fit_job(name, sections) for name, sections in FITS.items()}
    if table.shape[1] > limits.IMPUTED_COLUMNS:
        del jobs["`fit` `impute: multiple`"]
    named, runs = ["table.csv", "--target", "target"], ["results/logistic", "results/auto"]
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
    on_the_command_line, peak = seconds_and_peak(NNCLASS, *words)
    cell = f"{on_the_command_line:.1f}"
    if function:
        clear()
        with warnings.catch_warnings(action="ignore"):
            cell += f" / {seconds(function):.2f}"
    return cell, on_the_command_line, peak


def every_job(shapes, only):
    shapes, found = [tuple(map(int, each.split("x"))) for each in shapes.split(",")], {}
    with TemporaryDirectory() as folder, chdir(folder):  # Imports stay out of Python's times.
        _write_tables(200, 20)
        nnclass.study("table.csv", "target")
    for shape in shapes:
        with TemporaryDirectory() as folder, chdir(folder):
            for name, job in _jobs(_write_tables(*shape)).items():
                if re.search(only, name):
                    found.setdefault(name, {})[shape] = _measure(*job)
    print("Seconds on the command line / in Python, with figures.\n")
    tenfold = [(a, b) for a in shapes for b in shapes if b == (10 * a[0], a[1])]
    header(
        "",
        *(f"{rows:,} x {columns:,}" for rows, columns in shapes),
        "Peak, GB",
        "Time x10",
        "Peak x10",
    )
    for name, own in found.items():
        growth = np.array(
            [np.divide(own[b][1:], own[a][1:]) for a, b in tenfold if a in own and b in own]
        )
        ranges = (", ".join(f"{each:.1f}" for each in column) for column in growth.reshape(-1, 2).T)
        peak = max(each[2] for each in own.values())
        row(name, *(own.get(shape, [""])[0] for shape in shapes), f"{peak:.2f}", *ranges)
