import os
import pickle
import re
import resource
import shutil
import subprocess
from pathlib import Path

import pytest

import nnclass
from tests.helpers import NETWORK, NNCLASS, in_new_process


def test_two_first_runs_at_once_from_a_read_only_install(project):
    engine = (
        shutil.copytree(
            Path(nnclass.__file__).parent,
            "site/nnclass",
            ignore=shutil.ignore_patterns("__pycache__"),
        )
        + "/engine"
    )
    Path(engine, "__pycache__").touch()  # Unlike permissions, this stops root writing there too.
    places = {"PYTHONPATH": "site", "HOME": "home", "XDG_CACHE_HOME": "home/cache"}
    environment = {key: value for key, value in os.environ.items() if key != "NUMBA_CACHE_DIR"}
    environment |= {key: str(Path(path).resolve()) for key, path in places.items()}

    logistic = in_new_process("fit", project.config(), "--no-plots", env=environment)
    assert (logistic.returncode, "Compiling" in logistic.stderr) == (0, False)
    fit = ["fit", str(project.config(model=NETWORK)), "--no-plots"]
    options = {"env": environment, "stderr": subprocess.PIPE, "text": True}
    both = [subprocess.Popen([*NNCLASS, *fit], **options) for _ in range(2)]
    assert "Compiling" in "".join(process.communicate()[1] for process in both)
    assert [process.returncode for process in both] == [0, 0]
    assert list(Path("home").rglob("*.nbc"))
    shutil.rmtree("results")
    for source in Path(engine).glob("*.py"):
        source.touch()  # As installing it again would.
    assert "Compiling" not in in_new_process(*fit, env=environment).stderr

    shutil.rmtree("home")
    Path("home").touch()  # Now no cache can be written at all.
    assert in_new_process("predict", "results/run", "run.csv", env=environment).returncode == 0


@pytest.fixture(scope="module")
def filled_cache(tmp_path_factory):
    """Empty until the first test fills it, so that it is compiled once."""
    return tmp_path_factory.mktemp("cache")


@pytest.fixture
def refit(project, filled_cache):
    """Fits in a new process with a copy of a sound cache, and says whether it compiled."""
    config, predictions = project.config(model=NETWORK), set()

    def fit(cache="cache", **options):
        shutil.rmtree("results", ignore_errors=True)
        environment = os.environ | {"NUMBA_CACHE_DIR": str(Path(cache).resolve())}
        outcome = in_new_process("fit", config, "--no-plots", env=environment, **options)
        assert outcome.returncode == 0, outcome.stderr
        predictions.add(Path("results/run/predictions.csv").read_bytes())
        assert len(predictions) == 1
        return "Compiling" in outcome.stderr

    fit(filled_cache)
    shutil.copytree(filled_cache, "cache")
    return fit


def cached(pattern):
    (path,) = Path("cache").rglob(pattern)
    return path


def test_an_empty_index_and_truncated_code_are_compiled_again_once(refit):
    cached("*.nbi").write_bytes(b"")
    assert refit()
    os.truncate(cached("*.nbc"), 1000)
    assert refit()
    assert not refit()


def test_damaged_code_that_still_unpickles_is_never_run(refit):
    path = cached("*.nbc")
    content = bytearray(path.read_bytes())
    start = re.search(b"\x7fELF|\xcf\xfa\xed\xfe", content).start() + 1000  # Linux or macOS.
    content[start : start + 4096] = bytes(4096)
    pickle.loads(content)
    path.write_bytes(content)
    assert refit()


def test_a_cache_that_cannot_be_mended_or_written_is_done_without(refit):
    index = cached("*.nbi")
    index.unlink()
    index.mkdir()  # Unlike permissions, this stops root replacing it too.
    assert refit()
    index.rmdir()
    index.write_bytes(b"garbage")
    cached("*.nbc").unlink()
    room = (50_000, 50_000)  # Bytes in a file: enough for the result, but not for machine code.
    assert refit(preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, room))
    assert not list(Path("cache").rglob("*.nbc*"))
