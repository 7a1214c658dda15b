"""`nnclass compare`."""

from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from nnclass.errors import NNClassError
from nnclass.evaluation import paired, scores
from nnclass.evaluation.decisions import Rule, rule_for
from nnclass.evaluation.predictions import Predictions
from nnclass.results import folder, prediction_files
from nnclass.results.comparison import Comparison, Entry
from nnclass.results.result import Result

_OTHER_ROWS = "scored on different rows from the baseline; use the same table and split."
_OTHER_FOLDS = "cross-validated on different folds from the baseline; use the same split."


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
    if _runs_in(paths[0]) and not _is_run(paths[0]):
        comparison = _compare_folders(paths)
    else:
        stems = [path.absolute().name for path in paths]
        names = stems if len(set(stems)) == len(stems) else [str(path) for path in paths]
        entries = [_open(path, name) for path, name in zip(paths, names, strict=True)]
        _judge(entries[0], entries[1:])
        comparison = Comparison(entries)
    if max_increase is not None:
        comparison.failures = _gate(comparison, max_increase)
    if out is not None:
        _write(comparison, Path(out))
    return comparison


def _is_run(path: Path) -> bool:
    return any((path / name).exists() for name in ("metrics.json", "run.json", "predictions.npz"))


def _runs_in(path: Path) -> list[str]:
    inside = sorted(path.iterdir()) if path.is_dir() else []
    return [each.name for each in inside if _is_run(each) and not each.name.startswith(".")]


def _open(path: Path, name: str) -> Entry:
    if path.is_file() and path.name != "metrics.json":
        predictions = prediction_files.from_csv(path)
        shares = np.ones_like(predictions.log_probabilities)
        rule = rule_for(None, predictions.classes, shares[0])
        found = scores.basic_scores(
            predictions, rule.assign(predictions.probabilities), rule, shares
        )
        return Entry(name, found["cross_entropy"], scores=found, predictions=predictions, rule=rule)
    result = Result(path.parent if path.is_file() else path)
    entry = Entry(
        name, result.metrics["test"]["cross_entropy"], scores=result.metrics["test"], result=result
    )
    result.verify()
    if result.has("predictions.npz"):
        entry.predictions, entry.rule = result.test, Rule.from_json(result.metrics["decision"])
    elif result.has("predictions.csv"):
        entry.predictions = prediction_files.from_csv(result.folder / "predictions.csv")
    return entry


def _compare_folders(paths: list[Path]) -> Comparison:
    before, after = paths[:2]
    if len(paths) > 2 or _is_run(after) or after.is_file():
        problem = "this is a folder of runs, which compares with one other folder of runs."
        raise NNClassError(problem, "Give two such folders, or only single runs.", before)
    entries, expected = [], _runs_in(before)
    for name in expected:
        baseline = _open(before / name, str(before / name))
        try:
            other = _open(after / name, str(after / name))
            _judge(baseline, [other])
        except NNClassError as error:
            reason = (
                f"{error.where}: {error.problem}"
                if _is_run(after / name)
                else "the run is missing."
            )
            other, baseline.is_baseline = Entry(str(after / name), reason=reason), True
        entries += [replace(entry, predictions=None, result=None) for entry in (baseline, other)]
    for name in sorted(set(_runs_in(after)) - set(expected)):
        new = _open(after / name, str(after / name))
        entries.append(replace(new, reason="new, with no baseline.", is_new=True, predictions=None))
    return Comparison(entries, of_folders=True)


def _judge(baseline: Entry, others: list[Entry]) -> None:
    baseline.is_baseline = True
    rows, folds = _hashes(baseline)
    comparable = []
    for other in others:
        other.changes = _config_changes(baseline, other)
        own_rows, own_folds = _hashes(other)
        if rows is None or own_rows != rows or _other_test_file(baseline, other):
            other.reason = _OTHER_ROWS
        elif folds and own_folds and folds != own_folds:
            other.reason = _OTHER_FOLDS
        elif _pairing_is_ambiguous(baseline.predictions, other.predictions):
            other.reason = "ids repeat and the rows are in another order, so they cannot be paired."
        else:
            comparable.append(other)
            continue
        other.predictions = None
    if baseline.predictions is not None:
        baseline.predictions = baseline.predictions.take(baseline.predictions.id_order)
    for other in comparable:
        assert other.cross_entropy is not None and baseline.cross_entropy is not None
        other.difference = other.cross_entropy - baseline.cross_entropy
        if gap := _paired_difference(baseline, other, len(comparable)):
            other.low, other.high, other.verdict, other.method = (
                gap.low,
                gap.high,
                gap.verdict,
                gap.method,
            )
        else:
            other.reason = (
                "an interval needs both runs' predictions, on two or more rows or groups."
            )


def _hashes(entry: Entry) -> tuple[str | None, str | None]:
    if entry.result:
        return entry.result.metrics.get("test_rows_hash"), entry.result.metrics.get("folds_hash")
    assert entry.predictions is not None
    return entry.predictions.fingerprint(), entry.predictions.fold_fingerprint()


def _data_hashes(entry: Entry) -> dict[str, str]:
    return entry.result.run["data_hashes"] if entry.result and entry.result.has("run.json") else {}


def _other_test_file(baseline: Entry, other: Entry) -> bool:
    """Row numbers say nothing about two different files."""
    first, second = (_data_hashes(entry).get("split.test_path") for entry in (baseline, other))
    if not (first and second and first != second and baseline.result):
        return False
    return "id" not in baseline.result.config["dataset"]


def _pairing_is_ambiguous(first: Predictions | None, second: Predictions | None) -> bool:
    if first is None or second is None or first.ids.equals(second.ids):
        return False
    repeats = 1 if first.repeat is None else int(first.repeat.max())
    return len(first.ids.unique()) * repeats < len(first)


def _paired_difference(baseline: Entry, other: Entry, comparisons: int) -> paired.Difference | None:
    first, second = baseline.predictions, other.predictions
    if first is not None and second is not None:
        second = second.take(second.id_order)
        # Either run's folds or groups serve for both.
        layout = (
            second
            if first.fold is None and (second.fold is not None or first.groups is None)
            else first
        )
        gap = paired.between(layout, second.losses - first.losses, comparisons)
        _put_in_class_order(other, second, first.classes)
        return gap
    folds = [
        entry.result.metrics.get("folds") if entry.result else None for entry in (baseline, other)
    ]
    if not (folds[0] and folds[1]):
        return None
    losses = np.array([[fold["cross_entropy"] for fold in own] for own in folds if own])
    sizes = np.array([fold["rows"] for fold in folds[0]])
    return paired.over_folds(losses[1] - losses[0], sizes, folds[0][-1]["fold"], comparisons)


def _put_in_class_order(entry: Entry, predictions: Predictions, classes: list[str]) -> None:
    if set(classes) != set(predictions.classes):
        entry.predictions = None
        return
    order = [predictions.classes.index(name) for name in classes]
    entry.predictions = replace(
        predictions,
        classes=classes,
        actual=np.argsort(order)[predictions.actual],
        log_probabilities=predictions.log_probabilities[:, order],
    )
    entry.rule = entry.rule and replace(entry.rule, costs=entry.rule.costs[np.ix_(order, order)])


def _config_changes(baseline: Entry, other: Entry) -> dict[str, tuple[str, str]]:
    results = [e.result for e in (baseline, other) if e.result and e.result.has("config.yaml")]
    if len(results) < 2:
        return {}
    first, second = (
        result.config
        | {"data_hashes": {key: found[:8] for key, found in _data_hashes(entry).items()}}
        for result, entry in zip(results, (baseline, other), strict=True)
    )
    return _differences(first, second, "")


def _differences(first: Any, second: Any, key: str) -> dict[str, tuple[str, str]]:
    from nnclass.config.yaml_tree import flow_text

    if (
        isinstance(first, list)
        and isinstance(second, list)
        and first
        and isinstance(first[0], dict)
    ):
        first, second = dict(enumerate(first)), dict(enumerate(second))
    if isinstance(first, dict) and isinstance(second, dict):
        # Between two kinds of model, every other key differs and none of them is news.
        names = ["kind"] if first.get("kind") != second.get("kind") else first | second
        found: dict[str, tuple[str, str]] = {}
        for name in names:
            found |= _differences(first.get(name), second.get(name), f"{key}.{name}".lstrip("."))
        return found
    if key.endswith(("path", "train_ids")) and first and second:  # Relative to two folders.
        first, second = Path(first).name, Path(second).name
    texts = ["-" if value is None else flow_text(value) for value in (first, second)]
    return {} if first == second else {key: (texts[0], texts[1])}


def _gate(comparison: Comparison, max_increase: float) -> list[str]:
    failures = []
    for entry in comparison.entries:
        if entry.is_baseline or entry.is_new:
            continue
        if entry.difference is None:
            failures.append(f"{entry.name} cannot be compared: {entry.reason}")
        elif entry.difference > max_increase:
            rise = f"{entry.difference:.4g}, more than {max_increase:g}"
            failures.append(f"{entry.name}: test cross-entropy rose by {rise}.")
    return failures


def _write(comparison: Comparison, out: Path) -> None:
    from nnclass.report import html
    from nnclass.report.comparison_figures import draw_comparison

    if _is_run(out):
        raise NNClassError("this is a results folder.", "Give --out a folder of its own.", out)
    figures = draw_comparison(comparison)
    files = figures | {"compare.html": html.comparison_page(comparison, figures)}
    for name in files:
        folder.refuse_foreign(out / name, b"nnclass")
    for name, content in files.items():
        folder.write_own(out / name, content, b"nnclass")
    for stale in (out / name for name in html.COMPARISON_CAPTIONS if name not in files):
        if folder.is_own(stale, b"Software\0nnclass"):
            stale.unlink()
