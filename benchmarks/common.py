"""Timing, tables of results, and made-up data."""

import shutil
import subprocess
import sys
import time
from pathlib import Path
from statistics import median

import joblib
import numpy as np
import pandas as pd
import yaml
from threadpoolctl import threadpool_limits

ROOT = Path(__file__).resolve().parent.parent
SUITE = ROOT.parent / "shared" / "data" / "suite"
KAGGLE = ROOT / "data" / "kaggle" / "train.csv"
TRAIN_IDS = KAGGLE.with_name("article-train-ids.txt")
NNCLASS = str(Path(sys.executable).with_name("nnclass"))
CORES = joblib.cpu_count()  # Follows `taskset`.


def have(path):
    if not path.exists():
        print(f"Skipped: {path.name} is absent; see data/README.md.")
    return path.exists()


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def header(*cells):
    row(*cells)
    row(*["---"] * len(cells))


def seconds(work):
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def side_by_side(works, rounds=5, repeats=1, threads=None):
    """Median seconds of each, taking turns so that drift hits all alike, after one warm-up.

    `threads` holds, for some of the names, a limit on BLAS and OpenMP.
    """
    times = {name: [] for name in works}
    for _ in range(rounds + 1):
        for name, work in works.items():
            time.sleep(0.15)  # Lets the last one's threads stop spinning.
            with threadpool_limits((threads or {}).get(name)):
                times[name].append(median(seconds(work) for _ in range(repeats)))
    return {name: median(values[1:]) for name, values in times.items()}


def command(*words, status=0, **options):
    """A function that runs this command."""

    def run():
        outcome = subprocess.run(
            list(map(str, words)), stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, **options
        )
        if outcome.returncode != status:
            raise RuntimeError(f"{words} exited with {outcome.returncode}: {outcome.stderr}")

    return run


def afresh(work, *folders):
    """With these removed first, or what they store would be used."""

    def run():
        for folder in folders:
            shutil.rmtree(folder, ignore_errors=True)
        work()

    return run


def seconds_and_peak(*words, **options):
    """In gigabytes. A small process runs the command, as a child inherits its parent's peak."""
    code = (
        "import resource, subprocess, sys, time; started = time.perf_counter();"
        "subprocess.run(sys.argv[1:], capture_output=True, check=True);"
        "peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss;"
        "print(time.perf_counter() - started, peak)"
    )
    elapsed, peak = map(
        float,
        subprocess.check_output([sys.executable, "-c", code, *map(str, words)], **options).split(),
    )
    return elapsed, peak * (1 if sys.platform == "darwin" else 1024) / 1e9


def python(code):
    return command(sys.executable, "-c", code)


def made_up_table(rows, classes=3, seed=0):
    """18 number columns, two of them with blanks, two text columns, and a non-linear target."""
    random = np.random.default_rng(seed)
    x = random.normal(size=(rows, 18))
    levels = random.integers(5, size=(rows, 2))
    logits = np.tanh(x @ random.normal(size=(18, 6)) / 3) @ random.normal(size=(6, classes)) * 1.5
    logits[:, 0] += (x[:, 0] > 1) * 2 + (levels[:, 0] == 1)
    x[:, 16:][random.random((rows, 2)) < 0.05] = np.nan
    table = pd.DataFrame(x.round(4), columns=[f"x{at}" for at in range(18)])
    table[["site", "arm"]] = np.array(["north", "south", "east", "west", "centre"])[levels]
    labels = (logits + random.gumbel(size=logits.shape)).argmax(axis=1)
    return table.assign(target=np.array(list("abcdefgh"))[labels])


def write_config(path, table, **sections):
    dataset = {"kind": "table", "path": str(table), "target": "target"}
    dataset |= sections.pop("dataset", {})
    path.write_text(yaml.safe_dump({"dataset": dataset, **sections}))
    return path
