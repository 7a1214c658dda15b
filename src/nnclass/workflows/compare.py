"""`nnclass compare`."""

from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path

import numpy as np

from nnclass.errors import NNClassError
from nnclass.evaluation import scores
from nnclass.evaluation.decisions import Rule, rule_for
from nnclass.host import import_matplotlib, muted_warnings
from nnclass.notices import serious
from nnclass.results import folder, prediction_files
from nnclass.results import format as names
from nnclass.results.batch_record import why_stale
from nnclass.results.comparison import Comparison, Entry
from nnclass.results.result import Result, is_run, runs_in
from nnclass.workflows.comparing.gate import gate_failures
from nnclass.workflows.comparing.pairing import compare_with_baseline


@muted_warnings()
def compare(
    runs: Sequence[str | PathLike[str] | Result],
    *,
    out: str | PathLike[str] | None = None,
    max_increase: float | None = None,
) -> Comparison:
    """Compare results folders or prediction CSVs with the first, or two folders of runs by name.

    `failures` lists the runs that break `max_increase`.
    """
    paths = [run.folder if isinstance(run, Result) else Path(run) for run in runs]
    if len(paths) < 2:
        raise NNClassError("a comparison needs two or more runs.", "Give the baseline first.")
    if max_increase is not None and not np.isfinite(max_increase):
        raise NNClassError(
            f"--max-increase cannot be {max_increase}.", "Give a number such as 0.005."
        )
    if runs_in(paths[0]) and not is_run(paths[0]):
        comparison = _compare_folders(paths)
    else:
        stems = [path.absolute().name for path in paths]
        titles = stems if len(set(stems)) == len(stems) else [str(path) for path in paths]
        entries = [
            _open(run if isinstance(run, Result) else Path(run), title)
            for run, title in zip(runs, titles, strict=True)
        ]
        compare_with_baseline(entries[0], entries[1:])
        comparison = Comparison(entries)
    if max_increase is not None:
        comparison.failures = gate_failures(comparison, max_increase)
    if out is not None:
        _write(comparison, Path(out))
    return comparison


def _open(run: Path | Result, name: str) -> Entry:
    if isinstance(run, Path) and run.is_file() and run.name != names.METRICS:
        predictions = prediction_files.from_csv(run)
        rule = rule_for(None, predictions.classes, np.ones(len(predictions.classes)))
        assigned, no_baseline = (
            rule.assign(predictions.probabilities),
            predictions.log_probabilities,
        )
        found = scores.basic_scores(predictions, assigned, rule, no_baseline)
        return Entry(name, found["cross_entropy"], scores=found, predictions=predictions, rule=rule)
    result = run if isinstance(run, Result) else Result(run.parent if run.is_file() else run)
    result.verify()
    test = result.metrics["test"]
    entry = Entry(name, test["cross_entropy"], scores=test, result=result, stale=why_stale(result))
    entry.warnings = [str(notice) for notice in serious(result.notice_details)]
    if result.has(names.PREDICTIONS_NPZ):
        entry.predictions, entry.rule = result.test, Rule.from_json(result.metrics["decision"])
    elif result.has(names.PREDICTIONS_CSV):
        entry.predictions = prediction_files.from_csv(result.folder / names.PREDICTIONS_CSV)
    return entry


def _compare_folders(paths: list[Path]) -> Comparison:
    before, after = paths[:2]
    if len(paths) > 2 or is_run(after) or after.is_file():
        problem = "this is a folder of runs, which compares with one other folder of runs."
        raise NNClassError(problem, "Give two such folders, or only single runs.", before)
    entries, expected = [], runs_in(before)
    for name in expected:
        baseline = _open(before / name, str(before / name))
        try:
            other = _open(after / name, str(after / name))
            compare_with_baseline(baseline, [other])
        except NNClassError as error:
            reason = (
                f"{error.where}: {error.problem}" if is_run(after / name) else "the run is missing."
            )
            other, baseline.is_baseline = Entry(str(after / name), reason=reason), True
        entries += [replace(entry, predictions=None, result=None) for entry in (baseline, other)]
    for name in sorted(set(runs_in(after)) - set(expected)):
        new = _open(after / name, str(after / name))
        entries.append(
            replace(
                new, reason="new, with no baseline.", is_new=True, predictions=None, result=None
            )
        )
    return Comparison(entries, of_folders=True)


def _write(comparison: Comparison, out: Path) -> None:
    import_matplotlib()
    from nnclass.report import html
    from nnclass.report.comparison_figures import FIGURES
    from nnclass.report.figure_list import draw, pictures

    if is_run(out):
        raise NNClassError("this is a results folder.", "Give --out a folder of its own.", out)
    figures = draw(FIGURES, comparison)
    files = figures | {
        names.COMPARISON: html.comparison_page(comparison, pictures(FIGURES, figures))
    }
    for name in files:
        folder.refuse_foreign(out / name, b"nnclass")
    for name, content in files.items():
        folder.write_own(out / name, content, b"nnclass")
    for stale in (out / figure.file for figure in FIGURES if figure.file not in files):
        if folder.is_own(stale, b"Software\0nnclass"):
            stale.unlink()
