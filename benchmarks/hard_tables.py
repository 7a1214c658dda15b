"""`auto` on tables that are wide, noisy, meaningless or full of levels."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from benchmarks.accuracy import loss_and_seconds
from benchmarks.common import (
    NNCLASS,
    SUITE,
    have,
    header,
    made_up_table,
    row,
    seconds_and_peak,
    write_config,
)


def _wide():
    random = np.random.default_rng(0)
    x = random.normal(size=(200, 5000)).round(4)
    labels = x[:, :5].sum(axis=1) + random.logistic(size=200) > 0
    return pd.DataFrame(x).add_prefix("x").assign(target=labels)


def _many_levels():
    random = np.random.default_rng(0)
    shops, x = random.integers(50_000, size=200_000), random.normal(size=200_000).round(4)
    logits = x + 1.5 * random.normal(size=50_000)[shops] + random.logistic(size=200_000)
    return pd.DataFrame({"shop": [f"S{each}" for each in shops], "x": x, "target": logits > 0})


def wide():
    header("Table", "Seconds on one core", "Peak", "Folder")
    with TemporaryDirectory() as folder:
        for name, table in (
            ("200 x 5,000", _wide()),
            ("200,000 rows, 50,000 levels", _many_levels()),
        ):
            table.to_csv(path := Path(folder, "table.csv"), index=False)
            config = write_config(Path(folder, "run.yaml"), path)
            seconds, peak = seconds_and_peak(NNCLASS, "fit", config, "--out", folder, "--jobs", 1)
            size = sum(each.stat().st_size for each in Path(folder, "run").rglob("*"))
            row(name, f"{seconds:.1f}", f"{peak * 1000:.0f} MB", f"{size / 1e6:.1f} MB")


def long():
    """Test cross-entropy, with the seconds to fit and predict."""
    names, table = ("network", "trees", "auto", "lightgbm_bag"), made_up_table(125_000, 2)
    header("Training rows", *names)
    table["split"] = np.where(table.index % 5, "train", "test")
    row("100,000", *("{:.4f} ({:.1f})".format(*loss_and_seconds(name, table)) for name in names))


def noise():
    if not have(SUITE):
        return
    random = np.random.default_rng(0)
    header(
        "Table", "Loss", "With 500 columns of noise", "Shuffled labels", "And near-unique levels"
    )
    for name in "credit_g", "phoneme", "spambase", "support2", "vehicle":
        table = pd.read_csv(SUITE / f"{name}.csv.gz")
        noisy = table.join(pd.DataFrame(random.normal(size=(len(table), 500))).add_prefix("noise"))
        shuffled = table.assign(target=random.permutation(table["target"].to_numpy()))
        coded = shuffled.assign(
            code=[f"c{each}" for each in random.integers(len(table), size=len(table))]
        )
        train, test = (shuffled["target"][table["split"] == side] for side in ("train", "test"))
        rates = -np.log(test.map(train.value_counts(normalize=True))).mean()
        plain, *others = (
            loss_and_seconds("auto", each)[0] for each in (table, noisy, shuffled, coded)
        )
        ratios = np.array(others) / [plain, rates, rates]
        row(name, f"{plain:.4f}", *(f"{ratio:.3f}" for ratio in ratios))
    print("\nThe last two are over the loss of the class rates.")
