"""Running several experiments past any that fail: a batch's configs, or a config's variants."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from nnclass.config.loading import Variants
from nnclass.errors import NNClassError, explain_failure
from nnclass.parallel import Workers
from nnclass.progress import Progress, announce_on_stderr, announcing
from nnclass.results import folder
from nnclass.results.batch_record import Status
from nnclass.results.format import Files
from nnclass.results.result import Result
from nnclass.results.variants import VariantsRecord, VariedResult
from nnclass.workflows.cache import RunPlan

Statuses = dict[str, Status | NNClassError]


def run_plans(
    plans: Mapping[str, RunPlan], workers: Workers, progress: Progress, in_turn: bool = False
) -> Statuses:
    """Workers return files, and each folder is written here as soon as they do.

    `in_turn`, each run has all the cores to itself.
    """
    statuses: Statuses = {name: "unchanged" for name, plan in plans.items() if plan.up_to_date}
    waiting = [name for name in plans if name not in statuses]
    parts = {name: progress.part(1 / len(waiting)) for name in waiting}
    attempts = [(plans[name], part, announcing()) for name, part in parts.items()]
    finished = (
        (_attempt(attempt, workers) for attempt in attempts)
        if in_turn
        else workers.map(_attempt, attempts, whole_runs=True)
    )
    try:
        for name, files in finished:
            statuses[name] = (
                files if isinstance(files, NNClassError) else _publish(plans[name], files)
            )
            parts[name].reach(1.0)
    except NNClassError as error:  # The workers failed, and with them every run left.
        return dict.fromkeys(plans, error) | statuses
    return statuses


def _attempt(
    attempt: tuple[RunPlan, Progress, bool], workers: Workers
) -> tuple[str, Files | NNClassError]:
    from nnclass.workflows.run import run

    plan, progress, aloud = attempt
    if aloud and not announcing():  # In a worker process.
        announce_on_stderr()
    try:
        return plan.experiment.full_name, run(plan, workers, progress)
    except Exception as error:  # Even a fault of ours must not cost the other runs.
        return plan.experiment.full_name, explain_failure(error)


def _publish(plan: RunPlan, files: Files) -> Status | NNClassError:
    try:
        folder.publish(plan.destination, files)
    except NNClassError as error:
        return error
    return "rescored" if plan.reusable else "fitted"


def set_side_by_side(
    variants: Variants, root: Path, statuses: Statuses, plots: bool, in_batch: bool = False
) -> VariedResult:
    """Write the record and the comparison page of a config whose variants have been run."""
    from nnclass.report.html import pages_above
    from nnclass.workflows.compare import comparison_files
    from nnclass.workflows.comparing.opening import of_variants

    place, results, failures = root / variants.name, {}, {}
    for each in variants.experiments:
        if isinstance(status := statuses[each.full_name], NNClassError):
            failures[each.variant] = " ".join(str(status).splitlines())
        else:
            results[each.variant] = Result(place / each.variant).held_in_memory()
    record = VariantsRecord(variants.keys, variants.labels, failures)
    comparison = of_variants(place, record, results)
    # The records that would vouch for these runs are not written yet.
    comparison.entries = [replace(entry, stale=None) for entry in comparison.entries]
    formats = variants.experiments[0].config.figures if plots else []
    files = comparison_files(comparison, place, pages_above(place, False, in_batch), formats)
    folder.publish(place, record.beside(files))
    return VariedResult(place, results, failures, comparison)
