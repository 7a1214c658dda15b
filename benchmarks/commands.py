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
    NNCLASS,
    ROOT,
    afresh,
    command,
    have,
    header,
    is_installed,
    kaggle_files,
    made_up_table,
    python,
    row,
    seconds,
    side_by_side,
    sized,
    skips,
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
    """Short commands, each beside the imports that a script would need."""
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
            result = nnclass.fit(
                config, out=folder, plots=False, overrides=sized({}, {"split.folds": 2})
            )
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
    """The article's network with its figures, beside a script that does the same."""
    with TemporaryDirectory() as folder:
        table, train_ids = kaggle_files(folder)
        if not have(table):
            return
        stand_ins = ["--set", f"dataset.path={table}", "--set", f"split.train_ids={train_ids}"]
        fit = command(NNCLASS, "fit", KAGGLE_NETWORK, "--out", folder, *sized([], stand_ins))
        fit = afresh(fit, Path(folder, "kaggle-network"))
        if skips("JAX", is_installed("jax")):
            print(f"`fit kaggle-network` took {seconds(fit):.3f} s.")
            return
        script = command(
            sys.executable, "-m", "benchmarks.fair_script", table, train_ids, folder, cwd=ROOT
        )
        _ratios([{"`fit kaggle-network`": fit, "benchmarks/fair_script.py": script}])


def _study_tables():
    rows = sized(8000, 100)
    tables = {
        f"{rows:,} x 20, {classes} classes": made_up_table(rows, classes)
        for classes in sized([2, 3], [2])
    }
    with TemporaryDirectory() as folder:
        path, _ = kaggle_files(folder)
        if have(path):
            cirrhosis = pd.read_csv(path).drop(columns="id").rename(columns={"Status": "target"})
            tables[f"Cirrhosis, {len(cirrhosis):,} x 18, 3 classes"] = cirrhosis
    return tables


def study():
    """`nnclass study` beside a script that does the same: their seconds and best losses."""
    tables = _study_tables()
    header("Table", "`study`", "benchmarks/fair_study.py", "Lead", "Best loss", "The script's")
    for name, frame in tables.items():
        with TemporaryDirectory() as folder:
            table = Path(folder, "table.csv")
            frame.to_csv(table, index=False)
            run_study = command(NNCLASS, "study", table, "--target", "target", cwd=folder)
            works = {
                "study": afresh(run_study, Path(folder, "results"), Path(folder, "configs")),
                "script": command(sys.executable, ROOT / "benchmarks/fair_study.py", table, folder),
            }
            times = side_by_side(works, 3)
            entries = nnclass.load(Path(folder, "results/table-study")).comparison.entries
            script_losses = json.loads(Path(folder, "scores.json").read_text()).values()
        row(
            name,
            f"{times['study']:.1f} s",
            f"{times['script']:.1f} s",
            f"{times['script'] / times['study']:.2f}x",
            f"{min(entry.cross_entropy for entry in entries):.4f}",
            f"{min(script_losses):.4f}",
        )


def first_run():
    """Fits that must compile the engine, beside those that find it cached."""
    with TemporaryDirectory() as folder:
        cache = Path(folder, "cache")
        out = Path(folder, "out")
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
    """Fits on all cores and on one, while another program keeps a core busy."""
    with TemporaryDirectory() as folder:
        table = Path(folder, "table.csv")
        made_up_table(sized(8000, 80)).to_csv(table, index=False)
        pairs = []
        for model in {"kind": "network", "iterations": sized(30000, 100)}, {"kind": "auto"}:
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
    """A function that confines its process to so many cores. Linux only."""
    return lambda: os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:cores])


def batch():
    """Many small fits on one core and on two, and then again with nothing changed."""
    rows = sized(1000, 80)
    networks = sized(100, 2)
    with TemporaryDirectory() as folder:
        table = Path(folder, "table.csv")
        made_up_table(rows).to_csv(table, index=False)
        configs = Path(folder, "configs")
        configs.mkdir()
        for seed in range(networks):
            write_config(configs / f"{seed}.yaml", table, seed=seed, model={"kind": "network"})
        title = f"{networks} default networks on {rows:,} rows"
        header(title, "One core", "Two", "Speed-up", "Unchanged, again")
        for name, options in ("With figures", []), ("`--no-plots`", ["--no-plots"]):
            run = NNCLASS, "batch", configs, "--out", Path(folder, "out"), *options
            works = {n: command(*run, "--force", preexec_fn=_pin(n)) for n in (1, 2)}
            # With figures, one run of each is long enough.
            one, two = side_by_side(works, 3).values() if options else map(seconds, works.values())
            unchanged = seconds(command(*run))
            row(name, f"{one:.1f} s", f"{two:.1f} s", f"{one / two:.2f}x", f"{unchanged:.2f} s")
