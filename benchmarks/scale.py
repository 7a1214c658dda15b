"""Reading, folds and reports on long tables."""

from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

import nnclass
from benchmarks.common import (
    NNCLASS,
    header,
    made_up_table,
    row,
    seconds_and_peak,
    side_by_side,
    write_config,
)
from nnclass.data.io.stream import Reading
from nnclass.data.io.tables import read_table
from nnclass.report.run_figures import draw_run
from nnclass.report.run_page import run_page

MODELS = {
    "logistic": {"kind": "logistic"},
    "network": {"kind": "network", "iterations": 1000},
}


def _write_table(folder, rows):
    path = Path(folder, f"rows{rows}.csv")
    made_up_table(rows).to_csv(path, index=False)
    return path


def folds():
    with TemporaryDirectory() as folder:
        header("10 x 10 folds of a logistic regression on 100,000 rows", "Seconds", "Peak")
        for classes in 2, 3:
            made_up_table(100_000, classes).to_csv(table := Path(folder, "t.csv"), index=False)
            split = {"folds": 10, "repeats": 10}
            config = write_config(
                Path(folder, "t.yaml"), table, model=MODELS["logistic"], split=split
            )
            elapsed, peak = seconds_and_peak(NNCLASS, "fit", config, "--out", folder)
            row(f"{classes} classes", f"{elapsed:.0f}", f"{peak:.2f} GB")


def reading():
    def read(table):
        for column in read_table(table, Reading(expected=["target"])).columns.values():
            _ = column.numbers if column.is_numeric else column.text

    header("Table", "Seconds", "pandas", "Ratio")
    with TemporaryDirectory() as folder:
        made_up_table(100_000).to_excel(book := Path(folder, "book.xlsx"), index=False)
        for name, table, peer, rounds in (
            ("CSV, 1,000,000 rows", _write_table(folder, 1_000_000), pd.read_csv, 7),
            ("Workbook, 100,000 rows", book, pd.read_excel, 1),
        ):
            works = {"own": partial(read, table), "pandas": partial(peer, table)}
            own, plain = side_by_side(works, rounds).values()
            row(name, f"{own:.2f}", f"{plain:.2f}", f"{own / plain:.2f}")


def reports():
    with TemporaryDirectory() as folder:
        folders = {}
        for rows in 5000, 500_000:
            config = write_config(
                Path(folder, f"{rows}.yaml"), _write_table(folder, rows), model=MODELS["network"]
            )
            folders[rows] = nnclass.fit(config, out=folder).folder

        def draw(path):
            draw_run(result := nnclass.Result(path), None)
            run_page(result)

        times = side_by_side({rows: partial(draw, path) for rows, path in folders.items()}, 3)
        header("Rows", "Figures and report, seconds", "Ratio", "Their size")
        for rows, path in folders.items():
            size = sum(
                file.stat().st_size for file in (path / "report.html", *path.glob("figures/*"))
            )
            row(
                f"{rows:,}",
                f"{times[rows]:.2f}",
                f"{times[rows] / times[5000]:.2f}",
                f"{size / 1e6:.1f} MB",
            )
