"""How time and memory grow with rows."""

import time
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

import nnclass
from benchmarks.common import (
    NNCLASS,
    command,
    header,
    made_up_table,
    peak_gigabytes,
    row,
    seconds,
    side_by_side,
    write_config,
)
from nnclass.data.reading.stream import Reading
from nnclass.data.reading.tables import read_table
from nnclass.report.run_figures import draw_run
from nnclass.report.run_page import run_page

MODELS = {
    "logistic": {"kind": "logistic"},
    "network": {"kind": "network", "iterations": 1000},
    "auto": {"kind": "auto"},
}


def _write_table(folder, rows):
    path = Path(folder, f"rows{rows}.csv")
    made_up_table(rows).to_csv(path, index=False)
    return path


def sizes():
    """Every command as a new process, and its Python function once imports are done."""
    counts, times = (400, 8000, 500_000), {}
    with TemporaryDirectory() as folder:
        out = Path(folder, "results")
        for rows in counts[0], *counts:  # The first pass only warms this process.
            table = _write_table(folder, rows)
            frame = pd.read_csv(table)
            configs = {
                name: write_config(Path(folder, f"{name}.yaml"), table, model=model)
                for name, model in MODELS.items()
            }
            works = {"`init`": [command(NNCLASS, "init", table, "--target", "target", cwd=folder)]}
            works["`check` auto"] = [command(NNCLASS, "check", configs["auto"])]
            for name, config in configs.items():
                works[f"`fit` {name}"] = (
                    command(NNCLASS, "fit", config, "--out", out),
                    partial(nnclass.fit, config, out=out),
                )
            for name in configs:
                works[f"`predict` {name}"] = (
                    command(NNCLASS, "predict", out / name, table),
                    partial(nnclass.predict, out / name, frame),
                )
            runs = [out / name for name in configs]
            works["`compare`"] = command(NNCLASS, "compare", *runs), partial(nnclass.compare, runs)
            for name, pair in works.items():
                times[name, rows] = " / ".join(f"{seconds(work):.2f}" for work in pair)
            Path(folder, "configs", f"{table.stem}.yaml").unlink()
    print("Seconds on the command line / in Python.\n")
    header("", *(f"{rows:,} rows" for rows in counts))
    for name in works:
        row(name, *(times[name, rows] for rows in counts))


def million():
    with TemporaryDirectory() as folder:
        tables = [_write_table(folder, rows) for rows in (100_000, 1_000_000)]
        header(
            "Model",
            "Fit and predict 100,000 rows",
            "1,000,000",
            "Ratio",
            "Peak of fit",
            "Of predict",
        )
        for name, model in MODELS.items():
            times = []
            for table in tables:
                config = write_config(Path(folder, f"{name}.yaml"), table, model=model)
                started = time.perf_counter()
                fitting = peak_gigabytes(NNCLASS, "fit", config, "--out", folder)
                predicting = peak_gigabytes(NNCLASS, "predict", Path(folder, name), table)
                times.append(time.perf_counter() - started)
            cells = *(f"{each:.1f} s" for each in times), f"{times[1] / times[0]:.1f}"
            row(name, *cells, f"{fitting:.2f} GB", f"{predicting:.2f} GB")


def folds():
    with TemporaryDirectory() as folder:
        header("10 x 10 folds of a logistic regression on 100,000 rows", "Seconds", "Peak")
        for classes in 2, 3:
            made_up_table(100_000, classes).to_csv(table := Path(folder, "t.csv"), index=False)
            split = {"folds": 10, "repeats": 10}
            config = write_config(
                Path(folder, "t.yaml"), table, model=MODELS["logistic"], split=split
            )
            started = time.perf_counter()
            peak = peak_gigabytes(NNCLASS, "fit", config, "--out", folder)
            row(f"{classes} classes", f"{time.perf_counter() - started:.0f}", f"{peak:.2f} GB")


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
