"""`nnclass compare`."""

import math
from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path

from nnclass.errors import NNClassError
from nnclass.host import import_matplotlib, muted_warnings
from nnclass.results import folder
from nnclass.results.comparison import Comparison
from nnclass.results.format import COMPARISON, Files
from nnclass.results.result import Result, is_run
from nnclass.results.variants import VariedResult
from nnclass.workflows.comparing.gate import gate_failures
from nnclass.workflows.comparing.opening import comparison_of
lazy from nnclass.report import html
lazy from nnclass.report.comparison_figures import FIGURES
lazy from nnclass.report.figure_list import draw, pictures

type Comparable = str | PathLike[str] | Result | VariedResult


@muted_warnings()
def compare(
    runs: Comparable | Sequence[Comparable],
    *,
    out: str | PathLike[str] | None = None,
    max_increase: float | None = None,
) -> Comparison:
    """Compare runs or prediction CSVs with the first, or two folders of runs by name.

    `failures` lists the runs that break `max_increase`.
    """
    if max_increase is not None and not math.isfinite(max_increase):
        raise NNClassError(
            f"--max-increase cannot be {max_increase}.", "Give a number such as 0.005."
        )
    runs = [runs] if isinstance(runs, str | PathLike | Result | VariedResult) else runs
    paths = (run.folder if isinstance(run, VariedResult) else run for run in runs)
    comparison = comparison_of([run if isinstance(run, Result) else Path(run) for run in paths])
    if max_increase is not None:
        comparison.max_increase = max_increase
        comparison.failures = gate_failures(comparison, max_increase)
    if out is not None:
        _write(comparison, Path(out))
    return comparison


def comparison_files(
    comparison: Comparison,
    place: Path,
    above: Mapping[str, str] | None = None,
    formats: Sequence[str] = ("png",),
) -> Files:
    """With no `formats`, there are no figures."""
    if not formats:
        return {COMPARISON: html.comparison_page(comparison, place, [], above)}
    import_matplotlib()
    figures = draw(FIGURES, comparison, formats)
    page = html.comparison_page(comparison, place, pictures(FIGURES, figures), above)
    return figures | {COMPARISON: page}


def _write(comparison: Comparison, out: Path) -> None:
    if is_run(out):
        raise NNClassError("this is a results folder.", "Give --out a folder of its own.", out)
    files = comparison_files(comparison, out)
    for name in files:
        folder.refuse_foreign(out / name, b"nnclass")
    for name, content in files.items():
        folder.write_own(out / name, content, b"nnclass")
    for stale in (out / figure.file for figure in FIGURES if figure.file not in files):
        if folder.is_own(stale, b"Software\0nnclass"):
            stale.unlink()
