"""A fit neither depends on the settings of the program that calls it, nor changes them."""

import gc
import os
import subprocess
import sys
import threading
import tracemalloc
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from textwrap import dedent

import matplotlib
import pytest
import scipy.linalg  # noqa: F401  (so that every BLAS is loaded before its threads are counted)
from threadpoolctl import ThreadpoolController

import nnclass
from tests.helpers import LOGISTIC, contents, in_new_process, patients


def run_host(script, *options, **environment):
    command = [sys.executable, *options, "-c", dedent(script)]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | environment)
    assert done.returncode == 0, done.stderr
    return done


def separated():
    table = patients()
    return table.assign(leak=(table["outcome"] == "yes") * 1.0)


def blas_threads():
    return {each["num_threads"] for each in ThreadpoolController().select(user_api="blas").info()}


@pytest.mark.parametrize("backend", ["module://matplotlib_inline.backend_inline", "nonsense"])
def test_a_backend_that_is_not_installed_does_no_harm(project, backend):
    environment = os.environ | {"MPLBACKEND": backend}
    fit = ["fit", project.config()]
    for words in fit, ["compare", "results/run", "results/run", "--out", "compared"]:
        done = in_new_process(*words, env=environment)
        assert done.returncode == 0, done.stderr


def test_the_hosts_style_and_backend_stay_the_hosts(project):
    config = project.config(patients(classes="abc"))
    nnclass.fit(config, out="plain")
    Path("matplotlibrc").write_text("axes.facecolor: red\nfont.weight: bold\ntext.hinting: none")
    script = """
        import os, nnclass
        nnclass.fit("run.yaml", out="styled")
        from matplotlib import pyplot
        print(os.environ["MPLBACKEND"], pyplot.get_backend(), pyplot.rcParams["axes.facecolor"])
    """
    assert run_host(script, MPLBACKEND="svg").stdout.split() == ["svg", "svg", "red"]
    assert contents("styled/run/figures") == contents("plain/run/figures") != {}


def test_fits_on_two_threads_draw_the_same_figures_and_keep_the_hosts_style(project):
    config = project.config()
    nnclass.fit(config, out="plain")
    with matplotlib.rc_context({"axes.grid": True, "font.size": 20}), ThreadPoolExecutor() as pool:
        before = matplotlib.rcParams.copy()
        list(pool.map(lambda out: nnclass.fit(config, out=out), "ab"))
        assert matplotlib.rcParams.copy() == before
    assert contents("a/run/figures") == contents("b/run/figures") == contents("plain/run/figures")


def test_overlapping_fits_keep_one_blas_thread_and_then_give_the_rest_back(project):
    config, before, seen = project.config(), blas_threads(), []
    first_began, second_began = threading.Event(), threading.Event()

    def in_first(*_):
        first_began.set()
        assert second_began.wait(60)

    def in_second(*_):
        second_began.set()
        first.result()
        seen.append(blas_threads())

    with ThreadPoolExecutor() as pool:
        first = pool.submit(nnclass.fit, config, out="a", plots=False, on_progress=in_first)
        assert first_began.wait(60)
        nnclass.fit(config, out="b", plots=False, on_progress=in_second)
        assert (seen[-1], blas_threads()) == ({1}, before)


def test_fold_threads_have_one_blas_thread(project):
    """Builds of BLAS on OpenMP, such as conda-forge's, are limited thread by thread."""
    seen, config = set(), project.config(split={"folds": 3})
    nnclass.fit(config, jobs=2, plots=False, on_progress=lambda *_: seen.update(blas_threads()))
    assert seen == {1}


def test_the_hosts_warnings_work_during_a_fit_and_after_it(project):
    config = project.config(
        separated(), model=LOGISTIC | {"separation": "keep"}, split={"folds": 10, "repeats": 5}
    )
    reports = []

    def warn(*_):
        reports.append("from the host")
        warnings.warn(reports[-1], stacklevel=1)

    with warnings.catch_warnings(record=True, action="always") as caught:
        before = list(warnings.filters)
        nnclass.fit(config, jobs=2, plots=False, on_progress=warn)
        assert warnings.filters == before
    assert [str(warning.message) for warning in caught] == reports != []


def test_a_strict_host_can_fit_and_keeps_its_settings(project):
    extreme = separated().assign(dose=lambda table: table["dose"] * 1e-200)
    project.config(extreme, model=LOGISTIC | {"separation": "keep"})
    project.config(patients(classes=("猫", "犬", "鳥")), "folds", split={"folds": 3})
    script = """
        import gc, logging, signal, warnings
        import numpy, pandas, nnclass

        def settings():
            loggers = [logging.getLogger(), logging.getLogger("nnclass")]
            return (
                list(warnings.filters), numpy.geterr(), gc.get_threshold(), gc.isenabled(),
                [(logger.level, list(logger.handlers)) for logger in loggers],
                [signal.getsignal(number) for number in signal.valid_signals()],
            )

        numpy.seterr(all="raise")
        before = settings()
        nnclass.fit("run.yaml")
        nnclass.fit("folds.yaml", jobs=2)
        records = nnclass.batch(".", jobs=2, plots=False, force=True)
        assert [record["error"] for record in records] == [None, None]
        assert settings() == before, (settings(), before)
    """
    assert run_host(script, "-W", "error").stderr == ""


def test_logistic_fits_leave_no_copies_of_the_rows_for_the_collector(project):
    table = patients(20_000)
    rows, labels = table[["age", "dose"]].to_numpy(), table["outcome"].to_numpy()
    model = nnclass.NNClassifier("logistic").fit(rows, labels)
    gc.disable()
    tracemalloc.start()
    try:
        for _ in range(3):
            model.fit(rows, labels)
        assert tracemalloc.get_traced_memory()[0] < 2 * rows.nbytes
    finally:
        tracemalloc.stop()
        gc.enable()
