"""`auto` on tables that are wide, noisy, meaningless or full of levels."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from benchmarks.accuracy import loss_and_seconds, suite_folders
from benchmarks.common import (
    NNCLASS,
    have,
    header,
    made_up_table,
    row,
    seconds_and_peak,
    sized,
    write_config,
)


def _wide(rows, columns):
    random = np.random.default_rng(0)
    x = random.normal(size=(rows, columns)).round(4)
    labels = x[:, :5].sum(axis=1) + random.logistic(size=rows) > 0
    return pd.DataFrame(x).add_prefix("x").assign(target=labels)


def _many_levels(rows, levels):
    random = np.random.default_rng(0)
    shops = random.integers(levels, size=rows)
    x = random.normal(size=rows).round(4)
    logits = x + 1.5 * random.normal(size=levels)[shops] + random.logistic(size=rows)
    return pd.DataFrame({"shop": [f"S{each}" for each in shops], "x": x, "target": logits > 0})


def wide():
    """The cost of a default fit on very many columns, and on very many levels."""
    short_rows, columns = sized((200, 5000), (80, 100))
    long_rows, levels = sized((200_000, 50_000), (120, 30))
    tables = {
        f"{short_rows:,} x {columns:,}": _wide(short_rows, columns),
        f"{long_rows:,} rows, {levels:,} levels": _many_levels(long_rows, levels),
    }
    header("Table", "Seconds on one core", "Peak", "Folder")
    with TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        for name, table in tables.items():
            table.to_csv(path, index=False)
            config = write_config(Path(folder, "run.yaml"), path)
            seconds, gigabytes = seconds_and_peak(
                NNCLASS, "fit", config, "--out", folder, "--jobs", 1
            )
            size = sum(each.stat().st_size for each in Path(folder, "run").rglob("*"))
            row(name, f"{seconds:.1f}", f"{gigabytes * 1000:.0f} MB", f"{size / 1e6:.1f} MB")


def long():
    """Test cross-entropy on a long table, with the seconds to fit and predict."""
    names = "network", "trees", "auto", "lightgbm_bag"
    table = made_up_table(sized(125_000, 125), 2)
    is_train = table.index % 5 != 0
    table["split"] = np.where(is_train, "train", "test")
    header("Training rows", *names)
    cells = ("{:.4f} ({:.1f})".format(*loss_and_seconds(name, table)) for name in names)
    row(f"{is_train.sum():,}", *cells)


def noise():
    """How much `auto` loses to useless columns, and to labels that mean nothing."""
    names = sized(["credit_g", "phoneme", "spambase", "support2", "vehicle"], ["vehicle"])
    with TemporaryDirectory() as scratch:
        folder = suite_folders(scratch)[0]
        if not have(folder):
            return
        tables = {name: pd.read_csv(folder / f"{name}.csv.gz") for name in names}
    random = np.random.default_rng(0)
    columns = sized(500, 5)
    header(
        "Table",
        "Loss",
        f"With {columns} columns of noise",
        "Shuffled labels",
        "And near-unique levels",
    )
    for name, table in tables.items():
        noisy = table.join(
            pd.DataFrame(random.normal(size=(len(table), columns))).add_prefix("noise")
        )
        shuffled = table.assign(target=random.permutation(table["target"].to_numpy()))
        coded = shuffled.assign(
            code=[f"c{each}" for each in random.integers(len(table), size=len(table))]
        )
        train_labels = shuffled["target"][table["split"] == "train"]
        test_labels = shuffled["target"][table["split"] == "test"]
        rates_loss = -np.log(test_labels.map(train_labels.value_counts(normalize=True))).mean()
        plain_loss, *other_losses = (
            loss_and_seconds("auto", each)[0] for each in (table, noisy, shuffled, coded)
        )
        ratios = np.array(other_losses) / [plain_loss, rates_loss, rates_loss]
        row(name, f"{plain_loss:.4f}", *(f"{ratio:.3f}" for ratio in ratios))
    print("\nThe last two are over the loss of the class rates.")
