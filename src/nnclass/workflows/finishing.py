"""The last files of any results folder: its figures, its report and run.json."""

import platform
import time
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import cast

from nnclass.data.sample import EncodedSample
from nnclass.host import import_matplotlib
from nnclass.notices import Notice, serious_first
from nnclass.results import format as names
from nnclass.results.format import Files, Fingerprints, FitRecord, RunRecord, StoredNotice
from nnclass.results.result import Result, content_hash, is_checked
from nnclass.version import __version__, code_fingerprint
from nnclass.workflows.cache import library_versions
lazy from nnclass.report.run_figures import draw_run
lazy from nnclass.report.run_page import run_page


@dataclass(frozen=True)
class Stamp:
    fingerprints: Fingerprints
    refitted: bool
    started: float
    fit_seconds: float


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
        files[names.RUN] = _run_json(stamp, fit, {})
        files |= draw_run(Result(destination, files), trained_on)
        files[names.REPORT] = run_page(drawn := Result(destination, files), above)
        if "png" not in drawn.config.get("figures", ["png"]):
            files = {name: own for name, own in files.items() if not name.endswith(".png")}
    files.pop(names.RUN, None)
    return files | {names.RUN: _run_json(stamp, fit, files)}


def versions() -> dict[str, str]:
    own = {"nnclass": __version__, "code": code_fingerprint(), "python": platform.python_version()}
    return own | library_versions()


def notice_fields(notices: list[Notice]) -> tuple[list[str], list[StoredNotice]]:
    notices = serious_first(notices)
    return list(map(str, notices)), [cast(StoredNotice, asdict(notice)) for notice in notices]


def _run_json(stamp: Stamp, fit: FitRecord, files: Files) -> bytes:
    seconds = {
        "fit": round(stamp.fit_seconds, 3),
        "total": round(time.perf_counter() - stamp.started, 3),
    }
    record: RunRecord = {
        "format": names.FORMAT,
        **fit,
        "fingerprints": stamp.fingerprints,
        "refitted": stamp.refitted,
        "finished": time.time(),
        "seconds": seconds,
        "files": {name: len(files[name]) for name in sorted(files)},
        "hashes": {
            name: content_hash(name, files[name]) for name in sorted(files) if is_checked(name)
        },
    }
    return names.to_json(record)
