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
    sized,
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
    """The seconds and memory of repeated cross-validation."""
    rows, count, repeats = sized((100_000, 10, 10), (200, 2, 2))
    split = {"folds": count, "repeats": repeats}
    header(
        f"{count} x {repeats} folds of a logistic regression on {rows:,} rows", "Seconds", "Peak"
    )
    with TemporaryDirectory() as folder:
        table = Path(folder, "t.csv")
        for classes in sized([2, 3], [3]):
            made_up_table(rows, classes).to_csv(table, index=False)
            config = write_config(
                Path(folder, "t.yaml"), table, model=MODELS["logistic"], split=split
            )
            elapsed, gigabytes = seconds_and_peak(NNCLASS, "fit", config, "--out", folder)
            row(f"{classes} classes", f"{elapsed:.0f}", f"{gigabytes:.2f} GB")


def reading():
    """The seconds to read a CSV file and a workbook, beside pandas."""

    def read(table):
        for column in read_table(table, Reading(expected=["target"])).columns.values():
            _ = column.numbers if column.is_numeric else column.text

    csv_rows = sized(1_000_000, 100)
    book_rows = sized(100_000, 100)
    header("Table", "Seconds", "pandas", "Ratio")
    with TemporaryDirectory() as folder:
        book = Path(folder, "book.xlsx")
        made_up_table(book_rows).to_excel(book, index=False)
        for name, table, peer, rounds in (
            (f"CSV, {csv_rows:,} rows", _write_table(folder, csv_rows), pd.read_csv, 7),
            (f"Workbook, {book_rows:,} rows", book, pd.read_excel, 1),
        ):
            works = {"nnclass": partial(read, table), "pandas": partial(peer, table)}
            time, peer_time = side_by_side(works, rounds).values()
            row(name, f"{time:.2f}", f"{peer_time:.2f}", f"{time / peer_time:.2f}")


def reports():
    """How the time to draw a run's figures and report, and their size, grow with its rows."""
    short, long = sized((5000, 500_000), (100, 200))
    with TemporaryDirectory() as folder:
        folders = {}
        for rows in short, long:
            config = write_config(
                Path(folder, f"{rows}.yaml"), _write_table(folder, rows), model=MODELS["network"]
            )
            folders[rows] = nnclass.fit(config, out=folder).folder

        def draw(path):
            result = nnclass.Result(path)
            draw_run(result, None)
            run_page(result)

        times = side_by_side({rows: partial(draw, path) for rows, path in folders.items()}, 3)
        header("Rows", "Figures and report, seconds", "Ratio", "Their size")
        for rows, path in folders.items():
            files = path / "report.html", *path.glob("figures/*")
            megabytes = sum(file.stat().st_size for file in files) / 1e6
            ratio = times[rows] / times[short]
            row(f"{rows:,}", f"{times[rows]:.2f}", f"{ratio:.2f}", f"{megabytes:.1f} MB")
