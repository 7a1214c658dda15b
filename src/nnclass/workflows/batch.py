"""`nnclass batch`."""

from collections.abc import Sequence
from concurrent.futures import BrokenExecutor
from contextlib import suppress
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from nnclass.config.loading import Overrides, open_experiment
from nnclass.errors import NNClassError
from nnclass.parallel import Workers, workers_for
from nnclass.progress import Listener, Progress, announce_on_stderr, announcing
from nnclass.report import html
from nnclass.results import csv_files, folder
from nnclass.results.result import Result
from nnclass.workflows.orders import Order, place_order

Outcomes = dict[str, str | NNClassError]
_SCORES = ("rows", "cross_entropy", "baseline_cross_entropy", "misclassification", "brier")
_MARKS = {"summary.csv": b"name,status,", "index.html": html.MARK}


def batch(
    paths: str | PathLike[str] | Sequence[str | PathLike[str]],
    *,
    out: str | PathLike[str] = "results",
    overrides: Overrides = (),
    jobs: int | None = None,
    plots: bool = True,
    force: bool = False,
    scheduler: str | None = None,
    on_progress: Listener | None = None,
) -> list[dict[str, Any]]:
    """Fit config files, or the YAML files directly in folders. Returns the rows of summary.csv.

    A config that fails has the status `failed` and its message under `error`.
    """
    paths = [paths] if isinstance(paths, str | PathLike) else paths
    root, configs = Path(out), _find_configs([Path(path) for path in paths])
    folder.check_destination(root, [])
    for name, mark in _MARKS.items():
        folder.refuse_foreign(root / name, mark)
    outcomes: Outcomes = {}
    orders: dict[str, Order] = {}
    for path in configs:
        try:
            order = place_order(open_experiment(path, overrides), root, plots, reuse=not force)
            if order.up_to_date:
                outcomes[path.stem] = "unchanged"
            else:
                orders[path.stem] = _with_data(order) if scheduler else order
        except NNClassError as error:
            outcomes[path.stem] = error
    if orders:
        progress = Progress.start(on_progress)
        with workers_for(jobs, scheduler) as workers, suppress(BrokenExecutor):
            _run_orders(orders, workers, progress, outcomes)

    records = [_record(root, path.stem, outcomes[path.stem]) for path in configs]
    contents = {
        "summary.csv": csv_files.from_records(records),
        "index.html": html.batch_page(records, root),
    }
    for name, content in contents.items():
        folder.write_own(root / name, content, _MARKS[name])
    return records


def _find_configs(paths: list[Path]) -> list[Path]:
    by_name: dict[str, Path] = {}
    for path in paths:
        found = [path] if path.exists() else []
        if path.is_dir():
            visible = (each for each in sorted(path.iterdir()) if not each.name.startswith("."))
            found = [each for each in visible if each.suffix.lower() in (".yaml", ".yml")]
        if not found:
            remedy = "Give YAML files, or folders that hold them directly."
            raise NNClassError("there is no config here.", remedy, path)
        for config in found:
            # Some file systems ignore case.
            other = by_name.setdefault(config.stem.casefold(), config)
            if other.resolve() != config.resolve():
                problem = f"{other} and {config} would share the results folder {other.stem!r}."
                raise NNClassError(problem, "Rename one, or run them with different --out.")
    return list(by_name.values())


def _with_data(order: Order) -> Order:
    from nnclass.workflows.preparation import prepare

    return order if order.reusable else replace(order, prepared=prepare(order.experiment))


def _run_orders(
    orders: dict[str, Order], workers: Workers, progress: Progress, outcomes: Outcomes
) -> None:
    """Workers return files, and each folder is written here as soon as they do."""
    lost = NNClassError("a worker died, perhaps for lack of memory.", "Run again with --jobs 1.")
    outcomes |= dict.fromkeys(orders, lost)
    shares = {name: progress.part(1 / len(orders)) for name in orders}
    tasks = [(orders[name], share, announcing()) for name, share in shares.items()]
    for name, files in workers.map(_attempt, tasks, whole_runs=True):
        try:
            if isinstance(files, NNClassError):
                raise files
            folder.publish(orders[name].destination, files)
            outcomes[name] = "rescored" if orders[name].reusable else "fitted"
        except NNClassError as error:
            outcomes[name] = error
        shares[name].reach(1.0)


def _attempt(
    task: tuple[Order, Progress, bool], workers: Workers
) -> tuple[str, dict[str, bytes] | NNClassError]:
    from nnclass.workflows.experiment import run_order

    order, share, aloud = task
    if aloud and not announcing():  # In a worker process.
        announce_on_stderr()
    name = order.experiment.name
    try:
        # Its own Progress, so that a failure cancels no other config.
        return name, run_order(order, workers, Progress.start(share.reach))
    except NNClassError as error:
        return name, error
    except Exception as error:  # Even a fault of ours must not cost the rest of the batch.
        return name, NNClassError(f"{type(error).__name__}: {error}", "", order.experiment.where())


def _record(root: Path, name: str, outcome: str | NNClassError) -> dict[str, Any]:
    if isinstance(outcome, NNClassError):
        blanks = dict.fromkeys((*_SCORES, "model", "dataset"))
        return {"name": name, "status": "failed", **blanks, "error": str(outcome)}
    metrics = Result(root / name).metrics
    return {
        "name": name,
        "status": outcome,
        **{key: metrics["test"][key] for key in _SCORES},
        "model": metrics["model"]["description"],
        "dataset": metrics["dataset"],
        "error": None,
    }
