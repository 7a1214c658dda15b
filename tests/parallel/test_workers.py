"""Work ends with its owner, and lost workers are an error. Signals and clusters are real."""

import os
import pathlib
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pandas as pd
import pytest

import nnclass
from tests.helpers import NETWORK, NNCLASS, contents

distributed = pytest.importorskip("distributed")
psutil = pytest.importorskip("psutil")  # Comes with Dask.
pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")

ENDLESS = NETWORK | {"iterations": 100_000_000}
BATCH = [*NNCLASS, "batch", ".", "--no-plots", "--jobs=2"]
HOST = [sys.executable, "-c", "import nnclass; nnclass.batch('.', jobs=2, plots=False)"]
# An editable install is one entry of the path. Without it, the package is really not there.
WITHOUT_NNCLASS = f"sys.path.remove({str(Path(nnclass.__file__).parent.parent)!r})"
PATIENCE = 90  # Seconds after which something counts as hung.
needs_two_cores = pytest.mark.skipif(os.cpu_count() < 2, reason="one core gets no workers")


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "still waiting"
        time.sleep(0.05)


def has_ended(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


def summary():
    return pd.read_csv("results/summary.csv", index_col="name")


@pytest.fixture
def start():
    """Starts a process, and afterwards ends all that is left of it."""
    processes = []

    def start(command, env=None, **options):
        env = os.environ | {"DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT": "5s"} | (env or {})
        processes.append(subprocess.Popen(command, env=env, start_new_session=True, **options))
        return processes[-1]

    yield start
    for process in processes:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
        process.communicate()


def start_reporting(start, command):
    return start(command, stderr=subprocess.PIPE, text=True)


def ending(process):
    message = process.communicate(timeout=PATIENCE)[1]
    return process.returncode, message


@pytest.fixture
def half_endless(project):
    project.config(name="a_quick", model=NETWORK)
    project.config(name="b_endless", model=ENDLESS)


@needs_two_cores
@pytest.mark.parametrize(
    ("command", "name"),
    [(BATCH, "SIGTERM"), (BATCH, "SIGKILL"), (BATCH, "SIGHUP"), (HOST, "SIGTERM")],
    ids=["terminated", "killed", "hung up", "host terminated"],
)
def test_local_workers_end_with_their_parent(half_endless, start, command, name):
    parent = start_reporting(start, command)
    wait_until(Path("results/a_quick").exists)
    children = psutil.Process(parent.pid).children(recursive=True)
    assert len(children) >= 2
    parent.send_signal(getattr(signal, name))
    wait_until(lambda: all(map(has_ended, children)))
    status, message = ending(parent)
    if (command, name) == (BATCH, "SIGTERM"):
        assert status == 143
        assert message.endswith("Terminated. Earlier results and finished runs are kept.\n")
    nnclass.load("results/a_quick")


def test_sigterm_ends_fold_threads_and_keeps_the_earlier_result(project, start):
    project.fit(model=NETWORK)
    earlier = contents("results")
    config = project.config(model=ENDLESS, split={"folds": 3})
    process = start_reporting(start, [*NNCLASS, "fit", config, "--jobs=2"])
    wait_until(lambda: psutil.Process(process.pid).cpu_times().user > 3)
    process.terminate()
    status, message = ending(process)
    assert (status, message.split(".")[0]) == (143, "Terminated")
    assert contents("results") == earlier


@needs_two_cores
def test_a_dead_local_worker_costs_only_unfinished_runs(half_endless, start):
    parent = start_reporting(start, BATCH)
    wait_until(Path("results/a_quick").exists)

    def busy_children():  # Not the one that only tracks resources.
        children = psutil.Process(parent.pid).children()
        return [child for child in children if child.cpu_times().user > 1]

    wait_until(busy_children)
    busy_children()[0].kill()
    status, message = ending(parent)
    assert status == 1
    assert "b_endless: a worker died" in message
    assert list(summary()["status"]) == ["fitted", "failed"]


class Cluster:
    """Separate processes on loopback. The scheduler cannot import nnclass."""

    def __init__(self, start, folder):
        self._start, self._folder = start, folder
        file = folder / "scheduler.json"
        options = ["--port=0", "--dashboard-address=127.0.0.1:0", f"--scheduler-file={file}"]
        self.scheduler = self._launch("scheduler", options, WITHOUT_NNCLASS)
        wait_until(file.exists)
        self.client = distributed.Client(scheduler_file=str(file), set_as_default=False)
        self.address = self.client.scheduler.address

    def _launch(self, role, options, setup):
        script = f"import sys; {setup}; from distributed.cli.dask_{role} import main; main()"
        command = [sys.executable, "-c", script, "--host=127.0.0.1", "--no-dashboard", *options]
        return self._start(command, cwd=self._folder)

    def add_worker(self, setup="pass"):
        count = len(self.client.nthreads())
        worker = self._launch("worker", [self.address, "--nthreads=1", "--no-nanny"], setup)
        self.client.wait_for_workers(count + 1, timeout=PATIENCE)
        return worker

    def start_batch(self, *paths):
        words = ["batch", *paths, "--no-plots", "--scheduler", self.address]
        return start_reporting(self._start, [*NNCLASS, *words])

    def busy_threads(self):
        return sum(self.client.run(lambda dask_worker: len(dask_worker.active_threads)).values())

    def start_half_finished_batch(self):
        worker = self.add_worker()
        batch = self.start_batch(".")
        wait_until(lambda: Path("results/a_quick").exists() and self.busy_threads())
        return worker, batch


@pytest.fixture
def cluster(start, tmp_path_factory):
    cluster = Cluster(start, tmp_path_factory.mktemp("cluster"))
    yield cluster
    cluster.client.close()


@pytest.mark.parametrize(
    ("victim", "name", "cause"),
    [
        ("worker", "SIGKILL", "no workers"),
        ("scheduler", "SIGKILL", "scheduler"),
        ("scheduler", "SIGSTOP", "scheduler no longer answers"),
    ],
)
def test_a_lost_cluster_costs_only_unfinished_runs(half_endless, cluster, victim, name, cause):
    worker, batch = cluster.start_half_finished_batch()
    cluster.client.close()
    (worker if victim == "worker" else cluster.scheduler).send_signal(getattr(signal, name))
    status, message = ending(batch)
    assert status == 1
    assert "Traceback" not in message, message
    assert list(summary()["status"]) == ["fitted", "failed"]
    assert cause in summary()["error"]["b_endless"]


def test_a_cluster_lost_among_the_folds_of_one_config_is_reported(project, cluster):
    worker = cluster.add_worker()
    batch = cluster.start_batch(project.config(model=ENDLESS, split={"folds": 3}))
    wait_until(cluster.busy_threads)
    worker.kill()
    assert ending(batch)[0] == 1
    assert "no workers" in summary()["error"]["run"]


def test_remaining_workers_take_over(project, cluster):
    project.config(name="a", model=NETWORK)
    project.config(name="b", model=NETWORK)
    # It stalls at the start of its first fit, so that it is certain to die with work in hand.
    doomed = cluster.add_worker(
        "import time; sys.addaudithook(lambda event, details: "
        "event == 'import' and details[0] == 'llvmlite' and time.sleep(1000))"
    )
    batch = cluster.start_batch(".")
    wait_until(cluster.busy_threads)
    cluster.add_worker()
    doomed.kill()
    assert ending(batch)[0] == 0
    assert list(summary()["status"]) == ["fitted", "fitted"]


@pytest.mark.parametrize("name", ["SIGKILL", "SIGTERM"])
def test_work_on_a_cluster_ends_with_its_client(half_endless, cluster, name):
    worker, batch = cluster.start_half_finished_batch()
    batch.send_signal(getattr(signal, name))
    wait_until(lambda: not cluster.busy_threads())
    assert worker.poll() is None


@pytest.mark.parametrize("other", ["absent", "edited"])
def test_a_worker_with_other_code_is_refused(project, cluster, other):
    if other == "absent":
        cluster.add_worker(WITHOUT_NNCLASS)
    else:
        folder = copy_of_package()
        with (folder / "nnclass" / "limits.py").open("a") as file:
            file.write("EDITED = True\n")
        cluster.add_worker(f"sys.path.insert(0, {str(folder)!r})")
    status, message = ending(cluster.start_batch(project.config(split={"folds": 2})))
    assert status == 2
    assert "does not have the same nnclass" in message


def test_a_client_on_windows_can_use_workers_on_linux(project, cluster, monkeypatch):
    folder = copy_of_package()
    for source in folder.rglob("*.py"):
        source.write_bytes(source.read_bytes().replace(b"\n", b"\r\n"))
    cluster.add_worker(f"sys.path.insert(0, {str(folder)!r})")
    configs = [project.config(name=name) for name in "ab"]
    monkeypatch.setattr(
        pathlib.PosixPath, "__reduce__", lambda path: (pathlib.WindowsPath, path.parts)
    )
    records = nnclass.batch(configs, plots=False, scheduler=cluster.address)
    assert [record["error"] for record in records] == [None, None]
    assert cluster.client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.n_tasks) == 2


def copy_of_package():
    source, folder = Path(nnclass.__file__).parent, Path("elsewhere").resolve()
    shutil.copytree(source, folder / "nnclass", ignore=shutil.ignore_patterns("__pycache__"))
    return folder
