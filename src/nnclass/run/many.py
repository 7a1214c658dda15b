"""Running several experiments past any that fail: a batch's configs, or a config's variants."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from nnclass.comparison.variants import VariedResult
from nnclass.config.loading import Variants
from nnclass.errors import NNClassError, explain_failure
from nnclass.parallel import Workers
from nnclass.progress import Progress, announce_on_stderr, announcing
from nnclass.run.plan import RunPlan
from nnclass.store import write
from nnclass.store.batch_record import Status
from nnclass.store.format import Files
from nnclass.store.places import VariantsRecord
from nnclass.store.read import Result
lazy from nnclass.comparison.opening import of_variants
lazy from nnclass.report.comparison_page import comparison_files
lazy from nnclass.report.html import pages_above
lazy from nnclass.run.execute import start_run

type Statuses = dict[str, Status | NNClassError]


def run_plans(
    plans: Mapping[str, RunPlan], workers: Workers, progress: Progress, in_turn: bool = False
) -> Statuses:
    """Each folder is written as soon as its files are ready.

    `in_turn`, each run has all the cores for its fit, while the one before is drawn.
    """
    statuses: Statuses = {name: "unchanged" for name, plan in plans.items() if plan.up_to_date}
    waiting = [name for name in plans if name not in statuses]
    parts = {name: progress.part(1 / len(waiting)) for name in waiting}

    def record(name: str, files: Files | NNClassError) -> None:
        statuses[name] = files if isinstance(files, NNClassError) else _publish(plans[name], files)
        parts[name].reach(1.0)

    def ending(name: str) -> Callable[[], None]:
        finish = _start(plans[name], workers, parts[name])
        return lambda: record(name, finish())

    try:
        if in_turn:
            workers.overlap(map(ending, waiting))
        else:
            attempts = [(plans[name], part, announcing()) for name, part in parts.items()]
            for name, files in workers.map(_attempt, attempts, whole_runs=True):
                record(name, files)
    except NNClassError as error:  # The workers failed, and with them every run left.
        return dict.fromkeys(plans, error) | statuses
    return statuses


def _attempt(
    attempt: tuple[RunPlan, Progress, bool], workers: Workers
) -> tuple[str, Files | NNClassError]:
    plan, progress, aloud = attempt
    if aloud and not announcing():  # In a worker process.
        announce_on_stderr()
    return plan.experiment.full_name, _start(plan, workers, progress)()


def _start(
    plan: RunPlan, workers: Workers, progress: Progress
) -> Callable[[], Files | NNClassError]:
    finish = _or_failure(lambda: start_run(plan, workers, progress))
    return lambda: finish if isinstance(finish, NNClassError) else _or_failure(finish)


def _or_failure[Returned](work: Callable[[], Returned]) -> Returned | NNClassError:
    try:
        return work()
    except Exception as error:  # Even a fault of ours must not cost the other runs.
        return explain_failure(error)


def _publish(plan: RunPlan, files: Files) -> Status | NNClassError:
    try:
        write.publish(plan.destination, files, plan.inputs)
    except NNClassError as error:
        return error
    return "rescored" if plan.reusable else "fitted"


def set_side_by_side(
    variants: Variants, root: Path, statuses: Statuses, plots: bool, in_batch: bool = False
) -> VariedResult:
    """Write the record and the comparison page of a config whose variants have been run."""
    place = root / variants.name
    results = {}
    failures = {}
    for each in variants.experiments:
        status = statuses[each.full_name]
        if isinstance(status, NNClassError):
            failures[each.variant] = " ".join(str(status).splitlines())
        else:
            results[each.variant] = Result(place / each.variant).held_in_memory()
    record = VariantsRecord(variants.keys, variants.labels, failures)
    formats = variants.experiments[0].config.figures if plots else []
    return publish_variants(place, record, results, formats, in_batch)


def publish_variants(
    place: Path,
    record: VariantsRecord,
    results: dict[str, Result],
    formats: Sequence[str],
    in_batch: bool = False,
) -> VariedResult:
    """Write the record and the comparison page, with figures in `formats`, beside the variants."""
    comparison = of_variants(place, record, results)
    # The records that would vouch for these runs are not written yet.
    comparison.entries = [replace(entry, stale=None) for entry in comparison.entries]
    files = comparison_files(comparison, place, pages_above(place, False, in_batch), formats)
    write.publish(place, record.beside(files))
    return VariedResult(place, results, record.failures, comparison)
