"""Nothing is lost: not an earlier result, and not a file of the user's."""

import json
import os
import signal
import subprocess
from pathlib import Path

import pytest

import nnclass
from tests.helpers import NETWORK, NNCLASS, contents, patients


def test_a_folder_has_the_contracts_files(project):
    result = project.fit(patients(classes="abc"), model=NETWORK, plots=True)
    assert set(contents(result.folder)) >= {
        *(
            "metrics.json",
            "predictions.csv",
            "confusion_train.csv",
            "confusion_test.csv",
            "loss.csv",
        ),
        *("report.html", "config.yaml", "run.json", "model/model.json", "model/arrays.npz"),
        *(
            f"figures/{name}.png"
            for name in ("loss", "confusion", "ternary", "pairs", "roc", "calibration")
        ),
    }
    assert result.read("predictions.csv").startswith(b"id,set,actual,predicted,p_a,p_b,p_c\n")
    assert len(project.last.stdout.splitlines()) <= 24
    assert list(Path("results").iterdir()) == [Path("results/run")]


def test_quiet_and_no_plots(project):
    project.fit(plots=True)
    assert project.run("fit", "run.yaml", "--quiet", "--no-plots").output == ""
    assert not Path("results/run/figures").exists()
    assert not Path("results/run/report.html").exists()


def test_a_folder_that_nnclass_did_not_write_is_not_replaced(project):
    Path("results/run").mkdir(parents=True)
    Path("results/run/metrics.json").write_text('{"mine": 1}')
    assert "did not write 'metrics.json'" in project.run("fit", project.config(), status=2).stderr
    assert contents("results") == {"run/metrics.json": b'{"mine": 1}'}
    assert "not a folder" in project.run("fit", "run.yaml", "--out", "run.csv", status=2).stderr


def test_divergence_and_a_full_disk_leave_the_earlier_result(project, monkeypatch):
    project.fit(model=NETWORK)
    before = contents("results")
    project.run("fit", "run.yaml", "--set", "model.step_size=1e6", status=1)

    def full(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", full)
    assert "No space left" in project.run("fit", "run.yaml", "--set", "seed=2", status=2).stderr
    assert contents("results") == before


@pytest.mark.parametrize("split", ["{}", "{folds: 3}"])
@pytest.mark.parametrize(("sent", "status"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_an_interrupted_or_killed_fit_leaves_the_earlier_result(project, sent, status, split):
    project.fit(patients(5000), model=NETWORK)
    before = contents("results")
    screen, terminal = os.openpty()
    endless = [*NNCLASS, "fit", "run.yaml", "--set=model.iterations=1e8", f"--set=split={split}"]
    process = subprocess.Popen(
        endless,
        stderr=terminal,
        env=os.environ | {"TERM": "xterm"},
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    os.close(terminal)
    try:
        shown = b""
        while b"loss 0." not in shown:  # The progress bar, once training is under way.
            shown += os.read(screen, 4096)
        process.send_signal(sent)
        assert process.wait(60) == status
    finally:
        process.kill()
        os.close(screen)
    assert contents("results") == before


@pytest.mark.parametrize(
    ("name", "command"),
    [
        ("metrics.json", "compare"),
        ("predictions.csv", "compare"),
        ("predictions.npz", "compare"),
        ("run.json", "compare"),
        ("model/model.json", "predict"),
        ("model/arrays.npz", "predict"),
    ],
)
def test_a_truncated_file_is_named_and_can_be_refitted(project, name, command):
    result = project.fit(model=NETWORK)
    (result.folder / name).write_bytes(result.read(name)[:150])
    other = "run.csv" if command == "predict" else result.folder
    assert name in project.run(command, result.folder, other, status=2).stderr
    assert "fitted" in project.run("batch", "run.yaml", "--no-plots").stdout


def test_a_newer_format_and_a_mismatched_model_are_named(project):
    result = project.fit(model=NETWORK)
    tree = json.loads(result.read("model/model.json"))
    for change, cause in (
        ({"format": 99}, "Upgrade"),
        ({"model": tree["model"] | {"hidden": [30]}}, "damaged"),
    ):
        (result.folder / "model/model.json").write_text(json.dumps(tree | change))
        with pytest.raises(nnclass.NNClassError, match=rf"(?s)model\.json.*{cause}"):
            nnclass.predict(result.folder, "run.csv")
