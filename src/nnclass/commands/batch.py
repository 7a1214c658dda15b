"""`nnclass batch`."""

import time
from collections.abc import Sequence
from contextlib import nullcontext, suppress
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import cast

from nnclass.config.loading import Overrides, Variants, experiments_in, open_config
from nnclass.errors import NNClassError, explain_failure
from nnclass.host import muted_warnings
from nnclass.notices import serious
from nnclass.parallel import Workers, workers_for
from nnclass.progress import Listener, Progress
from nnclass.report import html
from nnclass.run.many import Statuses, run_plans, set_side_by_side
from nnclass.run.plan import RunPlan, hash_data_files, plan_run, refuse_other_results
from nnclass.store import batch_record, csv_files, places, write
from nnclass.store.batch_record import Status, SummaryRow
from nnclass.store.format import BATCH, COMPARISON, INDEX, SUMMARY
from nnclass.store.inputs import config_files
from nnclass.store.places import VariantsRecord, runs_in
from nnclass.store.read import Result
lazy from nnclass.run.prepare import prepare

_MARKS = {
    SUMMARY: b"name,status,rows,cross_entropy,",
    INDEX: html.MARK,
    BATCH: batch_record.SIGNATURE,
}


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
    root = Path(out)
    started = time.time()
    Workers.local(jobs)  # A bad value is refused even if nothing needs fitting.
    write.check_destination(root, [])
    _refuse_baseline(root, [Path(path) for path in paths])
    for name, mark in _MARKS.items():
        write.refuse_foreign(root / name, mark)
    if runs_in(root):  # However this batch ends, the runs there are stale until it says otherwise.
        write.replace_signed(
            root / BATCH, batch_record.batch_record(started, {}, None), _MARKS[BATCH]
        )
    configs = _find_configs([Path(path) for path in paths])
    statuses: Statuses = {}
    plans: dict[str, RunPlan] = {}
    varied = []
    order = []
    for path in configs:
        try:
            opened = open_config(path, overrides)
            refuse_other_results(root, opened.name)
            sources = config_files(path)
        except Exception as error:
            statuses[path.stem] = explain_failure(error)
            order.append(path.stem)
            continue
        varied += [opened] if isinstance(opened, Variants) else []
        for experiment in experiments_in(opened):
            order.append(name := experiment.full_name)
            try:
                hashes = hash_data_files(experiment.config)
                plan = plan_run(experiment, root, hashes, sources, plots, not force)
                plan = replace(plan, in_batch=True)
                plans[name] = _with_data(plan) if scheduler and not plan.up_to_date else plan
            except Exception as error:
                statuses[name] = explain_failure(error)
    inputs = {path for plan in plans.values() for path in plan.inputs}
    write.refuse_inputs([root / name for name in _MARKS], inputs)
    is_needed = not all(plan.up_to_date for plan in plans.values())
    with workers_for(jobs, scheduler) if is_needed else nullcontext(Workers()) as workers:
        statuses |= run_plans(plans, workers, Progress.start(on_progress))
    for variants in varied:
        if not _is_set_out(variants, root, statuses, plots):
            try:
                set_side_by_side(variants, root, statuses, plots, in_batch=True)
            except NNClassError as error:
                statuses[variants.name] = error
                order.append(variants.name)
    return _summarise(root, started, {name: statuses[name] for name in order})


def _refuse_baseline(root: Path, paths: list[Path]) -> None:
    """Before anything is written, batch.json included."""
    configs = []
    with suppress(NNClassError):  # This is reported once the runs have been marked as stale.
        configs = _find_configs(paths)
    for config in configs:
        places.refuse_baseline(root, config.stem)


def _is_set_out(variants: Variants, root: Path, statuses: Statuses, plots: bool) -> bool:
    """Whether the stored comparison of the variants still holds."""
    place = root / variants.name
    expected = VariantsRecord(variants.keys, variants.labels, {})
    with suppress(NNClassError):
        stored = VariantsRecord.read(place)
        return (
            all(statuses[each.full_name] == "unchanged" for each in variants.experiments)
            and stored == expected
            and list(stored.labels) == list(expected.labels)
            and (place / COMPARISON).exists()
            and (not plots or any(place.glob("*.png")))
        )
    return False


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
    return plan if plan.reusable else replace(plan, data=prepare(plan.experiment))


def _summarise(root: Path, started: float, statuses: Statuses) -> list[SummaryRow]:
    rows = []
    current = {}
    problems = {}
    for name, status in statuses.items():
        if isinstance(status, NNClassError):
            rows.append(_failed_row(name, status))
            problems[name] = str(status).splitlines()[0]
        else:
            rows.append(_row(name, result := Result(root / name), status))
            current[name] = result.run["finished"]
    contents = {
        SUMMARY: csv_files.from_records(rows),
        INDEX: html.batch_page(rows, root),
        BATCH: batch_record.batch_record(started, current, problems),
    }
    for name, content in contents.items():
        write.replace_signed(root / name, content, _MARKS[name])
    return rows


def _failed_row(name: str, error: NNClassError) -> SummaryRow:
    blank = dict.fromkeys(SummaryRow.__annotations__)
    return cast(SummaryRow, blank | {"name": name, "status": "failed", "error": str(error)})


def _row(name: str, result: Result, status: Status) -> SummaryRow:
    metrics = result.metrics
    test = result.metrics["test"]
    return {
        "name": name,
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
