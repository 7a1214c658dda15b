"""Sizes, skipping, timing, tables of results, and made-up data."""

import os
import shutil
import subprocess
import sys
import time
from importlib.util import find_spec
from pathlib import Path
from statistics import median

import joblib
import numpy as np
import pandas as pd
import yaml
from threadpoolctl import threadpool_limits

from nnclass.data.builtin.cirrhosis import BUNDLED

ROOT = Path(__file__).resolve().parent.parent
SUITE = ROOT.parent / "shared" / "data" / "suite"
KAGGLE = ROOT / "data" / "kaggle" / "train.csv"
TRAIN_IDS = KAGGLE.with_name("article-train-ids.txt")
NNCLASS = str(Path(sys.executable).with_name("nnclass"))
CORES = joblib.cpu_count()  # Follows `taskset`.
TINY_VARIABLE = "NNCLASS_BENCHMARKS_TINY"  # In the environment, so that workers inherit it.


def is_tiny():
    return os.environ.get(TINY_VARIABLE) == "1"


def sized(full, tiny):
    """`tiny` under `--tiny`, and otherwise `full`."""
    return tiny if is_tiny() else full


def is_installed(module):
    """Whether a top-level module is there. It is not imported, so a broken one is not absent."""
    return find_spec(module) is not None


def has_r_packages(*names):
    if not shutil.which("Rscript"):
        return False
    program = "; ".join(f"library({name})" for name in names)
    return not subprocess.run(["Rscript", "-e", program], capture_output=True).returncode


def skips(peer, is_present):
    """Whether to leave out a peer, which is then named.

    Only a tiny run does so: a measured lead over some of the peers would mislead.
    """
    if is_present or not is_tiny():
        return False
    print(f"Skipped: {peer} is not installed.")
    return True


def have(path):
    """Whether a table or folder exists. If not, the skip is printed."""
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

    `threads` holds, for some of the names, a limit on BLAS and OpenMP. A tiny run does each once.
    """
    warm_ups = sized(1, 0)
    times = {name: [] for name in works}
    for _ in range(warm_ups + sized(rounds, 1)):
        for name, work in works.items():
            time.sleep(sized(0.15, 0))  # Lets the last one's threads stop spinning.
            with threadpool_limits((threads or {}).get(name)):
                times[name].append(median(seconds(work) for _ in range(sized(repeats, 1))))
    return {name: median(values[warm_ups:]) for name, values in times.items()}


def _failure(words, outcome):
    errors = outcome.stderr.decode(errors="replace")
    return RuntimeError(f"{words} exited with {outcome.returncode}:\n{errors}")


def command(*words, status=0, **options):
    """A function that runs this command, and raises unless it exits with `status`."""

    def run():
        outcome = subprocess.run(
            list(map(str, words)), stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, **options
        )
        if outcome.returncode != status:
            raise _failure(words, outcome)

    return run


def afresh(work, *folders):
    """A function that removes these folders, so that nothing stored is reused, and then works."""

    def run():
        for folder in folders:
            shutil.rmtree(folder, ignore_errors=True)
        work()

    return run


_MEASURING_PROGRAM = """
import resource, subprocess, sys, time
started = time.perf_counter()
outcome = subprocess.run(sys.argv[1:], stdout=subprocess.PIPE)
print(time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
sys.exit(outcome.returncode)
"""


def seconds_and_peak(*words, **options):
    """A command's seconds, and its peak memory in gigabytes. Raises if it fails.

    A small process runs the command, as a child inherits its parent's peak.
    """
    measuring = [sys.executable, "-c", _MEASURING_PROGRAM, *map(str, words)]
    outcome = subprocess.run(measuring, capture_output=True, **options)
    if outcome.returncode != 0:
        raise _failure(words, outcome)
    elapsed, peak_memory = map(float, outcome.stdout.split())
    bytes_per_unit = 1 if sys.platform == "darwin" else 1024
    return elapsed, peak_memory * bytes_per_unit / 1e9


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


def made_up_suite_table(rows, classes):
    """A made-up table in the suite's form: its `split` column says "train" or "test"."""
    return made_up_table(rows, classes).assign(split=np.resize(["train", "test"], rows))


def kaggle_files(folder):
    """The paths of Kaggle's table and of the article's training ids.

    A tiny run writes stand-ins into `folder`: the bundled patients who have no blanks.
    """
    if not is_tiny():
        return KAGGLE, TRAIN_IDS
    table = Path(folder, KAGGLE.name)
    train_ids = Path(folder, TRAIN_IDS.name)
    patients = pd.read_csv(BUNDLED).dropna()
    patients.to_csv(table, index=False)
    patients["id"][::2].to_csv(train_ids, index=False, header=False)
    return table, train_ids


def write_config(path, table, **sections):
    """Write a config for a table whose outcome is `target`, and return its path."""
    dataset = {"kind": "table", "path": str(table), "target": "target"}
    dataset |= sections.pop("dataset", {})
    path.write_text(yaml.safe_dump({"dataset": dataset, **sections}))
    return path
