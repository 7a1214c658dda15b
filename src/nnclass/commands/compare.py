"""`nnclass compare`."""

from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path

from nnclass.comparison.entries import Comparison
from nnclass.comparison.gate import gate_failures, limits_of
from nnclass.comparison.opening import comparison_of
from nnclass.comparison.variants import VariedResult
from nnclass.errors import NNClassError
from nnclass.host import muted_warnings
from nnclass.store import write
from nnclass.store.format import COMPARISON, VARIANTS
from nnclass.store.places import is_run
from nnclass.store.read import Result
lazy from nnclass.report import html
lazy from nnclass.report.comparison_figures import FIGURES
lazy from nnclass.report.comparison_page import comparison_files

_FIGURE_MARK = b"Software\0nnclass"
type Comparable = str | PathLike[str] | Result | VariedResult


@muted_warnings()
def compare(
    runs: Comparable | Sequence[Comparable],
    *,
    out: str | PathLike[str] | None = None,
    max_increase: float | Mapping[str, float] | None = None,
) -> Comparison:
    """Compare runs or prediction CSVs with the first, or two folders of runs by name.

    `max_increase` is how much worse each score may get; a bare number is for cross-entropy. With
    it, `failures` lists the runs that break a limit, have a new leak, or cannot be judged.
    """
    limits = {} if max_increase is None else limits_of(max_increase)
    runs = [runs] if isinstance(runs, str | PathLike | Result | VariedResult) else runs
    paths = (run.folder if isinstance(run, VariedResult) else run for run in runs)
    comparison = comparison_of([run if isinstance(run, Result) else Path(run) for run in paths])
    if limits:
        comparison.limits = limits
        comparison.failures = gate_failures(comparison)
    if out is not None:
        _write(comparison, Path(out))
    return comparison


def _write(comparison: Comparison, out: Path) -> None:
    is_its_own_folder = comparison.variants and all(
        entry.result.folder.resolve().parent == out.resolve()
        for entry in comparison.entries
        if entry.result
    )
    if is_run(out) or ((out / VARIANTS).exists() and not is_its_own_folder):
        raise NNClassError("this is a results folder.", "Give --out a folder of its own.", out)
    files = comparison_files(comparison, out)
    marks = {name: html.MARK if name == COMPARISON else _FIGURE_MARK for name in files}
    for name, mark in marks.items():
        write.refuse_foreign(out / name, mark)
    for name, content in files.items():
        write.replace_signed(out / name, content, marks[name])
    for stale in (out / figure.file for figure in FIGURES if figure.file not in files):
        if write.has_signature(stale, _FIGURE_MARK):
            stale.unlink()
