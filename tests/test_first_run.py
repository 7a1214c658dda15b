import os
import shutil
import subprocess
from pathlib import Path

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
    assert "Compiling" not in in_new_process(*fit, env=environment).stderr

    shutil.rmtree("home")
    Path("home").touch()  # Now no cache can be written at all.
    assert in_new_process("predict", "results/run", "run.csv", env=environment).returncode == 0
