"""What the paths given to `compare` mean."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from nnclass.comparison.answer import study_answer
from nnclass.comparison.entries import Comparison, Entry
from nnclass.comparison.leaks import leaks_of, new_leaks, without
from nnclass.comparison.pairing import compare_with_baseline
from nnclass.data.io.tables import Source
from nnclass.errors import NNClassError
from nnclass.evaluation.decisions import Rule, rule_for
from nnclass.notices import Kind, Notice, serious
from nnclass.store import format as names
from nnclass.store import prediction_files
from nnclass.store.batch_record import why_stale
from nnclass.store.places import VariantsRecord, holds_baseline, is_run, runs_in
from nnclass.store.read import Result

_TRAINING_FAULTS = Kind.OSCILLATING, Kind.OVERFITTED, Kind.UNDERTRAINED  # The gravest first.


class NamedFrame(NamedTuple):
    """Another tool's predictions, as a DataFrame in the layout of predictions.csv."""

    name: str
    frame: Any


type Run = Path | Result | NamedFrame


def comparison_of(runs: Sequence[Run]) -> Comparison:
    if not runs or (len(runs) == 1 and not _holds_runs(runs[0])):
        raise NNClassError("a comparison needs two or more runs.", "Give the baseline first.")
    first = runs[0]
    paths = [_path(run) for run in runs]
    if isinstance(first, Path) and _holds_runs(first):
        if len(runs) == 1:
            record = VariantsRecord.read(first)
            return (
                of_variants(first, record, {}) if record else _against_the_first(_inside(first, ""))
            )
        is_one_run = isinstance(runs[1], NamedFrame) or is_run(paths[1]) or paths[1].is_file()
        if len(runs) == 2 and (_holds_runs(runs[1]) or not is_one_run):
            return _by_name(first, paths[1])
        if len(runs) == 2 and is_run(twin := first / paths[1].absolute().name):
            return comparison_of([twin, runs[1]])
        problem = "this is a folder of runs, so it is not clear which is the baseline."
        raise NNClassError(problem, "Give one run first, or two folders to match by name.", first)
    stems = [path.absolute().name for path in paths]
    titles = stems if len(set(stems)) == len(stems) else list(map(str, paths))
    entries = []
    for run, title in zip(runs, titles, strict=True):
        if isinstance(run, Path) and _holds_runs(run):
            inside = _inside(run, f"{title}/")
            entries += [each for each in inside if not _is_at(each, paths[0])]
        else:
            entries.append(_open(run, title))
    return _against_the_first(entries)


def of_variants(folder: Path, record: VariantsRecord, held: Mapping[str, Result]) -> Comparison:
    """`held` are variants that are in memory already."""
    entries = _variants(folder, record, held, "")
    comparison = _against_the_first(entries)
    comparison.variants = record
    comparison.answer = study_answer(entries) if record.keys == ["model"] else []
    return comparison


def _path(run: Run) -> Path:
    if isinstance(run, NamedFrame):
        return Path(run.name)
    return run.folder if isinstance(run, Result) else run


def _is_at(entry: Entry, path: Path) -> bool:
    return entry.result is not None and entry.result.folder.resolve() == path.resolve()


def _holds_runs(run: Run) -> bool:
    return isinstance(run, Path) and not is_run(run) and bool(runs_in(run))


def _inside(folder: Path, prefix: str) -> list[Entry]:
    record = VariantsRecord.read(folder)
    if record:
        return _variants(folder, record, {}, prefix)
    return [_open(folder / name, prefix + name) for name in runs_in(folder)]


def _variants(
    folder: Path, record: VariantsRecord, held: Mapping[str, Result], prefix: str
) -> list[Entry]:
    return [
        Entry(prefix + name, reason=f"it could not be fitted. {record.failures[name]}")
        if name in record.failures
        else _open(held.get(name) or folder / name, prefix + name)
        for name in record.labels
    ]


def _against_the_first(entries: list[Entry]) -> Comparison:
    fitted = [entry for entry in entries if entry.cross_entropy is not None]
    if fitted:
        compare_with_baseline(fitted[0], fitted[1:])
    return Comparison(entries)


def _open_predictions(source: Source, name: str) -> Entry:
    predictions, assigned = prediction_files.from_table(source)
    rule = rule_for(None, predictions.classes, np.ones(len(predictions.classes)))
    loss = predictions.outcome.mean(predictions.losses)
    return Entry(name, loss, predictions=predictions, rule=rule, assigned=assigned)


def _open(run: Run, name: str) -> Entry:
    if isinstance(run, NamedFrame):
        return _open_predictions(run.frame, name)
    if isinstance(run, Path) and run.is_file() and run.name != names.METRICS:
        return _open_predictions(run, name)
    result = run if isinstance(run, Result) else Result(run.parent if run.is_file() else run)
    if result.has(names.RUN) and holds_baseline(result.folder):
        problem = "a run has been written into this baseline, so it is not clear which is meant."
        remedy = "Rename the config of that name, delete this folder, and restore the baseline."
        raise NNClassError(problem, remedy, result.folder)
    result.verify()
    test = result.metrics["test"]
    entry = Entry(name, test["cross_entropy"], result=result, stale=why_stale(result))
    entry.warnings = [str(notice) for notice in serious(result.notice_details)]
    kinds = {notice.kind for notice in result.notice_details}
    entry.training_fault = next((kind for kind in _TRAINING_FAULTS if kind in kinds), None)
    entry.rule = Rule.from_json(result.metrics["decision"])
    if result.has(names.PREDICTIONS_NPZ):
        entry.predictions = result.test
    elif result.has(names.PREDICTIONS_CSV):
        entry.predictions, _ = prediction_files.from_table(result.folder / names.PREDICTIONS_CSV)
    return entry


def _by_name(before: Path, after: Path) -> Comparison:
    entries = []
    expected = runs_in(before)
    accepted: list[Notice] = []  # The leaks that some baseline had.
    for name in expected:
        baseline = _open(before / name, str(before / name))
        try:
            other = _open(after / name, str(after / name))
            compare_with_baseline(baseline, [other])
            accepted += without(leaks_of(other), new_leaks(baseline, other)) + leaks_of(baseline)
        except NNClassError as error:
            reason = (
                f"{error.where}: {error.problem}" if is_run(after / name) else "the run is missing."
            )
            other = Entry(str(after / name), reason=reason)
            baseline.is_baseline = True
        entries += [replace(entry, predictions=None, result=None) for entry in (baseline, other)]
    for name in sorted(set(runs_in(after)) - set(expected)):
        new = _open(after / name, str(after / name))
        if new.result and "evaluated" not in new.result.metrics:
            new.new_leaks = list(map(str, without(leaks_of(new), accepted)))
        entries.append(
            replace(
                new, reason="new, with no baseline.", is_new=True, predictions=None, result=None
            )
        )
    return Comparison(entries, of_folders=True)
