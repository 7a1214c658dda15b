"""`nnclass batch`."""

import time
from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import cast

from nnclass.config.loading import Overrides, open_experiment
from nnclass.errors import NNClassError, explain_failure
from nnclass.host import muted_warnings
from nnclass.notices import serious
from nnclass.parallel import Workers, workers_for
from nnclass.progress import Listener, Progress, announce_on_stderr, announcing
from nnclass.report import html
from nnclass.results import batch_record, csv_files, folder
from nnclass.results.batch_record import Status, SummaryRow
from nnclass.results.format import BATCH, INDEX, SUMMARY, Files
from nnclass.results.result import Result, runs_in
from nnclass.workflows.cache import RunPlan, hash_data_files, plan_run

Statuses = dict[str, Status | NNClassError]
_MARKS = {SUMMARY: b"name,status,", INDEX: html.MARK, BATCH: batch_record.MARK}


@muted_warnings()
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
) -> list[SummaryRow]:
    """Fit config files, or the YAML files directly in folders. Returns the rows of summary.csv.

    A config that fails has the status `failed` and its message under `error`.
    """
    paths = [paths] if isinstance(paths, str | PathLike) else paths
    root, started = Path(out), time.time()
    folder.check_destination(root, [])
    for name, mark in _MARKS.items():
        folder.refuse_foreign(root / name, mark)
    if runs_in(root):  # However this batch ends, the runs there are stale until it says otherwise.
        folder.write_own(root / BATCH, batch_record.batch_record(started, {}, None), _MARKS[BATCH])
    configs = _find_configs([Path(path) for path in paths])
    statuses: Statuses = {}
    plans: dict[str, RunPlan] = {}
    for path in configs:
        try:
            experiment = open_experiment(path, overrides)
            plan = plan_run(experiment, root, hash_data_files(experiment.config), plots, not force)
            if plan.up_to_date:
                statuses[path.stem] = "unchanged"
            else:
                plans[path.stem] = _with_data(plan) if scheduler else plan
        except Exception as error:
            statuses[path.stem] = explain_failure(error)
    if plans:
        progress = Progress.start(on_progress)
        with workers_for(jobs, scheduler) as workers:
            try:
                _run_plans(plans, workers, progress, statuses)
            except NNClassError as error:  # The workers failed, and with them every run left.
                statuses = dict.fromkeys(plans, error) | statuses
    return _summarise(root, started, {path.stem: statuses[path.stem] for path in configs})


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


def _with_data(plan: RunPlan) -> RunPlan:
    from nnclass.workflows.preparation import prepare

    return plan if plan.reusable else replace(plan, data=prepare(plan.experiment))


def _run_plans(
    plans: dict[str, RunPlan], workers: Workers, progress: Progress, statuses: Statuses
) -> None:
    """Workers return files, and each folder is written here as soon as they do."""
    parts = {name: progress.part(1 / len(plans)) for name in plans}
    attempts = [(plans[name], part, announcing()) for name, part in parts.items()]
    for name, files in workers.map(_attempt, attempts, whole_runs=True):
        try:
            if isinstance(files, NNClassError):
                raise files
            folder.publish(plans[name].destination, files)
            statuses[name] = "rescored" if plans[name].reusable else "fitted"
        except NNClassError as error:
            statuses[name] = error
        parts[name].reach(1.0)


def _attempt(
    attempt: tuple[RunPlan, Progress, bool], workers: Workers
) -> tuple[str, Files | NNClassError]:
    from nnclass.workflows.run import run

    plan, progress, aloud = attempt
    if aloud and not announcing():  # In a worker process.
        announce_on_stderr()
    try:
        return plan.experiment.name, run(plan, workers, progress)
    except Exception as error:  # Even a fault of ours must not cost the rest of the batch.
        return plan.experiment.name, explain_failure(error)


def _summarise(root: Path, started: float, statuses: Statuses) -> list[SummaryRow]:
    rows, current, problems = [], {}, {}
    for name, status in statuses.items():
        if isinstance(status, NNClassError):
            rows.append(_failed_row(name, status))
            problems[name] = str(status).splitlines()[0]
        else:
            rows.append(_row(result := Result(root / name), status))
            current[name] = result.run["finished"]
    contents = {
        SUMMARY: csv_files.from_records(rows),
        INDEX: html.batch_page(rows, root),
        BATCH: batch_record.batch_record(started, current, problems),
    }
    for name, content in contents.items():
        folder.write_own(root / name, content, _MARKS[name])
    return rows


def _failed_row(name: str, error: NNClassError) -> SummaryRow:
    blank = dict.fromkeys(SummaryRow.__annotations__)
    return cast(SummaryRow, blank | {"name": name, "status": "failed", "error": str(error)})


def _row(result: Result, status: Status) -> SummaryRow:
    metrics, test = result.metrics, result.metrics["test"]
    return {
        "name": result.name,
        "status": status,
        "rows": test["rows"],
        "cross_entropy": test["cross_entropy"],
        "baseline_cross_entropy": test["baseline_cross_entropy"],
        "misclassification": test["misclassification"],
        "brier": test["brier"],
        "model": metrics["model"]["description"],
        "dataset": metrics["dataset"],
        "error": None,
        "warnings": "\n".join(map(str, serious(result.notice_details))) or None,
    }
