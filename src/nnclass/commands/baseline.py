"""`nnclass baseline`: the current results as those that the gate holds later ones to."""

from dataclasses import dataclass
from pathlib import Path

from nnclass.errors import NNClassError, Problems
from nnclass.notices import Kind
from nnclass.store import write
from nnclass.store.batch_record import why_stale
from nnclass.store.format import (
    BASELINE_FILES,
    CONFIG,
    METRICS,
    ORIGIN,
    PREDICTIONS_NPZ,
    RUN,
    VARIANTS,
    Files,
    StoredNotice,
)
from nnclass.store.inputs import inputs_of
from nnclass.store.manifest import sealed
from nnclass.store.places import VariantsRecord, evaluation_in, has_scores, is_run, runs_in
from nnclass.store.read import Result


@dataclass(frozen=True)
class StoredBaseline:
    """Where a baseline was written, and what it holds."""

    place: Path
    names: list[str]
    has_rows: bool
    evaluations_left_out: list[str]


def store_baseline(
    root: Path, out: Path | None, with_rows: bool | None, with_evaluations: bool | None
) -> StoredBaseline:
    """Replace the baseline in `out` with the runs in `root`. None keeps an earlier choice."""
    place = out or root / "baseline"
    runs = runs_in(root)
    if is_run(root) or not runs:
        raise NNClassError("this is no folder of runs.", "Run `nnclass batch` first.", root)
    earlier = [place / name for name in runs_in(place)]
    if is_run(place) or any((run / RUN).exists() for run in earlier):
        raise NNClassError("this folder holds whole results.", "Give --out one of its own.", place)
    if with_rows is None:
        with_rows = any((run / PREDICTIONS_NPZ).exists() for run in earlier)
    if with_evaluations is None:
        # A baseline without origin.json took its evaluations unasked.
        with_evaluations = any(evaluation_in(run) for run in earlier if (run / ORIGIN).exists())
    left_out = [] if with_evaluations else [name for name in runs if evaluation_in(root / name)]
    names = [name for name in runs if name not in left_out]
    if not names:
        remedy = "Add --with-evaluations to store them."
        raise NNClassError("this folder holds only evaluations.", remedy, root)

    files: Files = {}
    inputs: set[Path] = set()
    problems = Problems()
    for name in names:
        with problems.gathered():
            result = Result(root / name)
            files |= _files_of(result, name, with_rows)
            inputs.update(inputs_of(result))
    problems.raise_any()
    write.replace_files(place, files, lambda: _replaceable(place, names, inputs))
    return StoredBaseline(place, names, with_rows, left_out)


def _files_of(result: Result, name: str, with_rows: bool) -> Files:
    """Return a run's part of the baseline, by paths within the baseline."""
    result.verify()
    why = why_stale(result)
    if why:
        raise NNClassError(f"this run is stale: {why}", "", result.folder)
    wanted = [METRICS, CONFIG, PREDICTIONS_NPZ] if with_rows else [METRICS, CONFIG]
    files = {f"{name}/{file}": result.read(file) for file in wanted if result.has(file)}
    if result.origin:
        leaks = [_without_rows(leak) for leak in result.origin["leaks"]]
        files[f"{name}/{ORIGIN}"] = sealed({**result.origin, "leaks": leaks})
    variants = VariantsRecord.read(result.folder.parent)
    if variants:
        files[_variants_file_beside(name)] = variants.beside({})[VARIANTS]
    return files


def _without_rows(leak: StoredNotice) -> StoredNotice:
    """Blank a text that names rows, which a baseline holds only when asked to."""
    if leak["kind"] == Kind.TRAINED_ON:
        return {**leak, "text": ""}
    return leak


def _variants_file_beside(name: str) -> str:
    return (Path(name).parent / VARIANTS).as_posix()


def _replaceable(place: Path, new_names: list[str], inputs: set[Path]) -> set[str]:
    """Return the earlier baseline's files. Refuse if the new one would lose any other file."""
    earlier_names = runs_in(place)
    for name in {*new_names, *earlier_names}:
        run = place / name
        if any((run / file).exists() for file in BASELINE_FILES) and not has_scores(run):
            problem = "nnclass did not write the files here, and will not replace them."
            raise NNClassError(problem, "Move them, or choose another --out.", run)
    earlier_files = {f"{name}/{file}" for name in earlier_names for file in BASELINE_FILES}
    earlier_files |= {_variants_file_beside(name) for name in earlier_names}
    write.refuse_inputs([place / file for file in earlier_files], inputs)
    return earlier_files
