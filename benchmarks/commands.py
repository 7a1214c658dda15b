"""Whole commands, as people feel them."""

import json
import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

import nnclass
from benchmarks.common import (
    KAGGLE,
    NNCLASS,
    ROOT,
    TRAIN_IDS,
    afresh,
    command,
    have,
    header,
    made_up_table,
    python,
    row,
    seconds,
    side_by_side,
    write_config,
)
from nnclass.data.builtin.cirrhosis import BUNDLED

KAGGLE_NETWORK = ROOT / "configs/kaggle/kaggle-network.yaml"


def _ratios(pairs, rounds=5):
    header("Command", "Seconds", "Beside", "Seconds", "Ratio")
    for pair in pairs:
        (name, time), (other, other_time) = side_by_side(pair, rounds).items()
        row(name, f"{time:.3f}", other, f"{other_time:.3f}", f"{time / other_time:.2f}")


def startup():
    with TemporaryDirectory() as folder:
        bad = Path(folder, "bad.yaml")
        bad.write_text("dataset: {kind: cirrhosis}\nmodel: {kind: network, hiden: [4]}\n")
        pairs = [
            {"`--help`": command(NNCLASS, "--help"), "`import click`": python("import click")},
            {
                "A config error": command(NNCLASS, "fit", bad, status=2),
                "`import pandas, statsmodels.api`": python("import pandas, statsmodels.api"),
            },
        ]
        for name in "logistic-pair", "network", "auto":
            config = ROOT / f"configs/cirrhosis-{name}.yaml"
            result = nnclass.fit(config, out=folder, plots=False)
            pairs.append(
                {
                    f"`predict` 418 rows, {name}": command(
                        NNCLASS, "predict", result.folder, BUNDLED
                    ),
                    "`import pandas, numba`": python("import pandas, numba"),
                }
            )
        _ratios(pairs)


def whole_fit():
    if not have(KAGGLE):
        return
    with TemporaryDirectory() as folder:
        script = command(
            sys.executable, "-m", "benchmarks.fair_script", KAGGLE, TRAIN_IDS, folder, cwd=ROOT
        )
        fit = command(NNCLASS, "fit", KAGGLE_NETWORK, "--out", folder)
        fit = afresh(fit, Path(folder, "kaggle-network"))
        _ratios([{"`fit kaggle-network`": fit, "benchmarks/fair_script.py": script}])


def study():
    tables = {f"8,000 x 20, {classes} classes": made_up_table(8000, classes) for classes in (2, 3)}
    if have(KAGGLE):
        cirrhosis = pd.read_csv(KAGGLE).drop(columns="id").rename(columns={"Status": "target"})
        tables["Cirrhosis, 7,905 x 18, 3 classes"] = cirrhosis
    header(
        "Table",
        "`study`",
        "benchmarks/fair_study.py",
        "Lead",
        "Best loss",
        "The script's",
    )
    for name, frame in tables.items():
        with TemporaryDirectory() as folder:
            frame.to_csv(table := Path(folder, "table.csv"), index=False)
            own = command(NNCLASS, "study", table, "--target", "target", cwd=folder)
            script = command(sys.executable, ROOT / "benchmarks/fair_study.py", table, folder)
            works = {
                "own": afresh(own, Path(folder, "results"), Path(folder, "configs")),
                "script": script,
            }
            mine, theirs = side_by_side(works, 3).values()
            entries = nnclass.load(Path(folder, "results/table-study")).comparison.entries
            scripts = json.loads(Path(folder, "scores.json").read_text()).values()
            losses = min(each.cross_entropy for each in entries), min(scripts)
            times = f"{mine:.1f} s", f"{theirs:.1f} s", f"{theirs / mine:.2f}x"
            row(name, *times, *(f"{loss:.4f}" for loss in losses))


def first_run():
    with TemporaryDirectory() as folder:
        cache, out = Path(folder, "cache"), Path(folder, "out")
        options = {"env": os.environ | {"NUMBA_CACHE_DIR": str(cache)}}
        fit = NNCLASS, "fit", ROOT / "configs/simulated2-network.yaml", "--out", out
        code = "import nnclass, numpy as np; x = np.random.rand(1000, 10);"
        code += "nnclass.NNClassifier('network').fit(x, x[:, 0] > 0.5)"
        header("In a new process", "First on a machine", "Later", "Ratio")
        for name, words in {
            "`fit` a network": fit,
            "`--no-plots`": (*fit, "--no-plots"),
            "`NNClassifier`": (sys.executable, "-c", code),
        }.items():
            run = command(*words, **options)
            works = {"first": afresh(run, out, cache), "later": afresh(run, out)}
            first, later = side_by_side(works, 3).values()
            row(name, f"{first:.2f} s", f"{later:.2f} s", f"{first / later:.2f}")


def busy_core():
    with TemporaryDirectory() as folder:
        table = Path(folder, "table.csv")
        made_up_table(8000).to_csv(table, index=False)
        pairs = []
        for model in {"kind": "network", "iterations": 30000}, {"kind": "auto"}:
            config = write_config(Path(folder, f"{model['kind']}.yaml"), table, model=model)
            fit = NNCLASS, "fit", config, "--out", folder, "--no-plots"
            pairs.append(
                {
                    f"{model['kind']}, one core busy": command(*fit),
                    "`--jobs 1`": command(*fit, "--jobs", 1),
                }
            )
        with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as hog:
            try:
                _ratios(pairs, rounds=3)
            finally:
                hog.kill()


def _pin(cores):
    """Linux only."""
    return lambda: os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:cores])


def batch():
    with TemporaryDirectory() as folder:
        table, configs = Path(folder, "table.csv"), Path(folder, "configs")
        made_up_table(1000).to_csv(table, index=False)
        configs.mkdir()
        for seed in range(100):
            write_config(configs / f"{seed}.yaml", table, seed=seed, model={"kind": "network"})
        header(
            "100 default networks on 1,000 rows", "One core", "Two", "Speed-up", "Unchanged, again"
        )
        for name, options in ("With figures", []), ("`--no-plots`", ["--no-plots"]):
            run = NNCLASS, "batch", configs, "--out", Path(folder, "out"), *options
            works = {n: command(*run, "--force", preexec_fn=_pin(n)) for n in (1, 2)}
            one, two = side_by_side(works, 3).values() if options else map(seconds, works.values())
            row(
                name,
                f"{one:.1f} s",
                f"{two:.1f} s",
                f"{one / two:.2f}x",
                f"{seconds(command(*run)):.2f} s",
            )
