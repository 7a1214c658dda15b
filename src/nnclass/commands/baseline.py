"""`nnclass baseline`: the current results as those that the gate holds later ones to."""

import json
from contextlib import suppress
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

from nnclass.errors import NNClassError, Problems
from nnclass.notices import Kind
from nnclass.run.inputs import inputs_of
from nnclass.store import folder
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
from nnclass.store.integrity import sealed
from nnclass.store.places import evaluation_in
from nnclass.store.result import Result, is_run
from nnclass.store.variants import VariantsRecord, runs_in


@dataclass(frozen=True)
class StoredBaseline:
    place: Path
    names: list[str]
    has_rows: bool
    evaluations_left_out: list[str]


def baseline(
    results: str | PathLike[str] = "results",
    *,
    out: str | PathLike[str] | None = None,
    with_rows: bool | None = None,
    with_evaluations: bool | None = None,
) -> list[str]:
    """Replace the baseline in `out`, by default `results/baseline`. Returns the names of its runs.

    `with_rows` also stores every row's id, label and probabilities. `with_evaluations` also stores
    what `evaluate` wrote. Where either is None, the earlier baseline's choice is kept.
    """
    place = None if out is None else Path(out)
    return store_baseline(Path(results), place, with_rows, with_evaluations).names


def store_baseline(
    root: Path, out: Path | None, with_rows: bool | None, with_evaluations: bool | None
) -> StoredBaseline:
    place = out or root / "baseline"
    found = runs_in(root)
    if is_run(root) or not found:
        raise NNClassError("this is no folder of runs.", "Run `nnclass batch` first.", root)
    earlier = runs_in(place)
    if is_run(place) or any((place / name / RUN).exists() for name in earlier):
        raise NNClassError("this folder holds whole results.", "Give --out one of its own.", place)
    if with_rows is None:
        with_rows = any((place / name / PREDICTIONS_NPZ).exists() for name in earlier)
    if with_evaluations is None:
        # A baseline without origin.json took its evaluations unasked.
        chosen = [place / name for name in earlier if (place / name / ORIGIN).exists()]
        with_evaluations = any(map(evaluation_in, chosen))
    left_out = [] if with_evaluations else [name for name in found if evaluation_in(root / name)]
    names = [name for name in found if name not in left_out]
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
    for name in {*names, *earlier}:
        _refuse_foreign(place / name)
    own = {f"{name}/{file}" for name in earlier for file in BASELINE_FILES}
    own |= {_record_beside(name) for name in earlier}
    folder.refuse_inputs([place / name for name in own], inputs)
    folder.replace_files(place, files, own)
    return StoredBaseline(place, names, with_rows, left_out)


def _files_of(result: Result, name: str, with_rows: bool) -> Files:
    result.verify()
    why = why_stale(result)
    if why:
        raise NNClassError(f"this run is stale: {why}", "", result.folder)
    wanted = [METRICS, CONFIG, PREDICTIONS_NPZ] if with_rows else [METRICS, CONFIG]
    files = {f"{name}/{file}": result.read(file) for file in wanted if result.has(file)}
    if result.origin:
        # A notice's text can name rows, which a baseline holds only when asked to.
        leaks = [leak | {"text": _without_rows(leak)} for leak in result.origin["leaks"]]
        files[f"{name}/{ORIGIN}"] = sealed({**result.origin, "leaks": leaks})
    record = VariantsRecord.read(result.folder.parent)
    if record:
        files[_record_beside(name)] = record.beside({})[VARIANTS]
    return files


def _without_rows(leak: StoredNotice) -> str:
    return "" if leak["kind"] == Kind.TRAINED_ON else leak["text"]


def _record_beside(name: str) -> str:
    return (Path(name).parent / VARIANTS).as_posix()


def _refuse_foreign(run: Path) -> None:
    if not any((run / file).exists() for file in BASELINE_FILES):
        return
    with suppress(OSError, ValueError, TypeError):
        if "test_rows_hash" in json.loads((run / METRICS).read_bytes()):
            return
    problem = "nnclass did not write the files here, and will not replace them."
    raise NNClassError(problem, "Move them, or choose another --out.", run)
