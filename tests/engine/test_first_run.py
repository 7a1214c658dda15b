import ast
import os
import resource
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import nnclass
from tests.helpers import NETWORK, NNCLASS, in_new_process

PACKAGE = Path(nnclass.__file__).parent
PUBLIC_MODULES = {"numba", "numba.extending", "llvmlite", "llvmlite.binding", "llvmlite.ir"}
PUBLIC_PARTS = {"binding", "cfunc", "extending", "from_dtype", "ir", "types"}


def imported_names(path):
    """Each import in a file, as a dotted name."""
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def is_public(dotted_name):
    # A bare `import numba` is refused too, since it would hide a use of `numba.core`.
    module, _, name = dotted_name.rpartition(".")
    if module in ("numba", "llvmlite"):
        return name in PUBLIC_PARTS
    return module in PUBLIC_MODULES and not name.startswith("_")


def test_only_public_parts_of_numba_and_llvmlite_are_imported():
    names = {name for path in PACKAGE.rglob("*.py") for name in imported_names(path)}
    compiler_names = {name for name in names if name.split(".")[0] in ("numba", "llvmlite")}
    assert "numba.extending.intrinsic" in compiler_names
    assert [name for name in compiler_names if not is_public(name)] == []


def copy_package():
    """Copy nnclass to `site`, without its caches, and return the engine's folder there."""
    shutil.copytree(PACKAGE, "site/nnclass", ignore=shutil.ignore_patterns("__pycache__"))
    return "site/nnclass/engine"


def test_two_first_runs_at_once_from_a_read_only_install(project):
    engine = copy_package()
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
    assert list(Path("home").rglob("*.bin"))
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


def cached_code():
    (path,) = Path("cache").rglob("*.bin")
    return path


def test_damaged_code_is_compiled_again_once_even_if_the_user_has_disabled_numba(
    refit, monkeypatch
):
    monkeypatch.setenv("NUMBA_DISABLE_JIT", "1")
    content = bytearray(cached_code().read_bytes())
    content[len(content) // 2] ^= 1
    cached_code().write_bytes(content)
    assert refit()
    assert not refit()


def test_an_empty_cache_file_that_cannot_be_replaced_is_done_without(refit):
    path = cached_code()
    room = path.stat().st_size - 1  # Bytes in a file: enough for the result, but not for the code.
    path.write_bytes(b"")
    assert refit(preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)))
    assert list(path.parent.iterdir()) == [path]
    assert path.read_bytes() == b""


@pytest.mark.usefixtures("refit")
def test_an_edit_to_any_engine_file_sets_the_cache_aside():
    engine = copy_package()
    with Path(engine, "vectors.py").open("a") as source:
        source.write("raise ValueError('edited')\n")
    environment = os.environ | {"PYTHONPATH": "site", "NUMBA_CACHE_DIR": "cache"}
    outcome = in_new_process("predict", "results/run", "run.csv", env=environment)
    assert outcome.returncode == 1
    assert "the engine could not be compiled (ValueError: edited)" in outcome.stderr


def test_code_that_changed_under_a_running_program_is_not_compiled_for_it(project):
    engine = copy_package()
    program = (
        "from nnclass.engine.network import Network, NetworkInputs, np;"
        f"print('# Upgraded.', file=open('{engine}/records.py', 'a'), flush=True);"
        "Network((1, 1), 'tanh').logits(NetworkInputs(np.zeros((1, 1), np.float32)))"
    )
    environment = os.environ | {"PYTHONPATH": "site", "NUMBA_CACHE_DIR": "cache"}
    outcome = subprocess.run(
        [sys.executable, "-c", program], env=environment, capture_output=True, text=True
    )
    assert "changed or upgraded since this program started" in outcome.stderr
