"""Peers with no build for Python 3.15. `make peers` gives them an environment of their own.

As a script, in that environment: `python outside.py PEER FOLDER REPEATS`. It reads the tables in
FOLDER, writes the test rows' probabilities beside them, and prints the seconds that it took.
"""

import os
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path
from statistics import median

import numpy as np
import pandas as pd

PYTHON = Path(__file__).resolve().parent.parent / ".venv-peers" / "bin" / "python"
_CORES = os.process_cpu_count()


def is_installed_outside(peer):
    """Whether the peers' environment exists and has this peer, which is not imported."""
    if not PYTHON.exists():
        return False
    module = "interpret" if peer == "ebm" else peer
    program = f"from importlib.util import find_spec; print(find_spec({module!r}) is not None)"
    return subprocess.check_output([PYTHON, "-c", program], text=True).strip() == "True"


def run_outside(peer, train, labels, test, repeats=1):
    """The probabilities of the test rows, and the seconds to fit and predict."""
    if not PYTHON.exists():
        raise SystemExit(f"{peer} runs in an environment of its own. Make it with: make peers")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        train.to_parquet(folder / "train.parquet")
        test.to_parquet(folder / "test.parquet")
        np.save(folder / "labels.npy", labels)
        printed = subprocess.check_output([PYTHON, __file__, peer, folder, str(repeats)])
        return np.load(folder / "probabilities.npy"), float(printed.split()[-1])


def _autogluon(train, labels, test):
    from autogluon.tabular import TabularPredictor

    def work():
        with tempfile.TemporaryDirectory() as folder:
            model = TabularPredictor("(label)", eval_metric="log_loss", path=folder, verbosity=0)
            table = train.assign(**{"(label)": labels})
            model.fit(table, presets="medium_quality", time_limit=240, num_cpus=_CORES)
            return model.predict_proba(test).to_numpy()

    return work


def _catboost(train, labels, test):
    from catboost import CatBoostClassifier

    text = list(train.select_dtypes(exclude="number"))
    train, test = (
        part.fillna(dict.fromkeys(text, "")).astype(dict.fromkeys(text, str))
        for part in (train, test)
    )
    model = CatBoostClassifier(verbose=False, allow_writing_files=False, thread_count=_CORES)
    return lambda: model.fit(train, labels, cat_features=text).predict_proba(test)


def _glum(train, labels, test):
    from glum import GeneralizedLinearRegressor

    model = GeneralizedLinearRegressor(family="binomial", alpha=0)
    return lambda: model.fit(train, labels).predict(test)


def _ebm(train, labels, test):
    from interpret.glassbox import ExplainableBoostingClassifier

    text = list(train.select_dtypes(exclude="number"))
    train, test = (part.astype(dict.fromkeys(text, object)) for part in (train, test))
    model = ExplainableBoostingClassifier(outer_bags=4, n_jobs=_CORES)
    return lambda: model.fit(train, labels).predict_proba(test)


# Each imports its library, which is not timed, and returns the work that is.
PEERS = {"autogluon": _autogluon, "catboost": _catboost, "ebm": _ebm, "glum": _glum}


def _main(peer, folder, repeats):
    """When the work is repeated, the peer gets whichever number of threads suits it."""
    from threadpoolctl import threadpool_limits

    train = pd.read_parquet(folder / "train.parquet")
    test = pd.read_parquet(folder / "test.parquet")
    work = PEERS[peer](train, np.load(folder / "labels.npy"), test)
    medians = []
    for threads in {1, _CORES} if repeats > 1 else {_CORES}:
        times = []
        with threadpool_limits(threads):
            for _ in range(repeats):
                started = time.perf_counter()
                probabilities = work()
                times.append(time.perf_counter() - started)
        medians.append(median(times))
    np.save(folder / "probabilities.npy", probabilities)
    print(min(medians))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    _main(sys.argv[1], Path(sys.argv[2]), int(sys.argv[3]))
