"""The last files of any results folder: its figures, its report and run.json."""

import platform
import time
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import cast

import numpy as np

from nnclass.data.sample import EncodedSample, Sample
from nnclass.errors import FitError, NNClassError
from nnclass.host import import_matplotlib
from nnclass.notices import Notice, serious_first
from nnclass.run.plan import library_versions
from nnclass.store import format as names
from nnclass.store.format import Files, Fingerprints, FitRecord, RunDetails, StoredNotice
from nnclass.store.inputs import Inputs
from nnclass.store.manifest import with_manifest
from nnclass.store.read import Result
from nnclass.store.write import relative_path
from nnclass.version import __version__, code_fingerprint
lazy from nnclass.report.run_figures import draw_run
lazy from nnclass.report.run_page import run_page

_CHECKED_ROWS = 32
_ROUNDING = 1e-4  # Networks work in single precision.


@dataclass(frozen=True)
class Stamp:
    fingerprints: Fingerprints
    refitted: bool
    started: float
    fit_seconds: float
    inputs: dict[str, str | None]  # As run.json has them.


def finished(
    files: Files,
    fit: FitRecord,
    stamp: Stamp,
    destination: Path,
    plots: bool,
    trained_on: EncodedSample | None,
    above: dict[str, str],
) -> Files:
    """With the figures, the report and run.json."""
    if plots:
        import_matplotlib()
        files = with_manifest(_run_details(stamp, fit), files)
        files |= draw_run(Result(destination, files), trained_on)
        files[names.REPORT] = run_page(drawn := Result(destination, files), above)
        if "png" not in drawn.config.get("figures", ["png"]):
            files = {name: own for name, own in files.items() if not name.endswith(".png")}
    return with_manifest(_run_details(stamp, fit), files)


def stored_inputs(inputs: Inputs, destination: Path) -> dict[str, str | None]:
    return {relative_path(destination, path): content for path, content in inputs.items()}


def check_stored_model(files: Files, sample: Sample, expected: np.ndarray) -> None:
    """Fail unless the model in `files` loads, and gives some rows their `expected` log-risks."""
    chosen = np.linspace(0, len(sample) - 1, min(len(sample), _CHECKED_ROWS)).astype(int)
    try:
        pipeline = Result(Path(), files).pipeline
        found = pipeline.apply(pipeline.encoder.encode(sample.take(chosen)).design)
    except NNClassError as error:
        cause = error.problem.removeprefix("this file is damaged (").removesuffix(").")
    else:
        if np.allclose(np.exp(found), np.exp(expected[chosen]), rtol=0, atol=_ROUNDING):
            return
        cause = "it gives other probabilities than it was scored on"
    raise FitError(
        f"the model as stored would not predict its own rows ({cause}), so nothing was written.",
        "This is a fault of nnclass. Please report it, with the config, to the maintainers.",
    )


def versions() -> dict[str, str]:
    own = {"nnclass": __version__, "code": code_fingerprint(), "python": platform.python_version()}
    return own | library_versions()


def notice_fields(notices: list[Notice]) -> tuple[list[str], list[StoredNotice]]:
    notices = serious_first(notices)
    return list(map(str, notices)), [cast(StoredNotice, asdict(notice)) for notice in notices]


def _run_details(stamp: Stamp, fit: FitRecord) -> RunDetails:
    seconds = {
        "fit": round(stamp.fit_seconds, 3),
        "total": round(time.perf_counter() - stamp.started, 3),
    }
    return {
        "format": names.FORMAT,
        **fit,
        "fingerprints": stamp.fingerprints,
        "refitted": stamp.refitted,
        "inputs": stamp.inputs,
        "finished": time.time(),
        "seconds": seconds,
    }
