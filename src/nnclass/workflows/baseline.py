"""`nnclass baseline`: the current results as those that the gate holds later ones to."""

import json
from contextlib import suppress
from os import PathLike
from pathlib import Path

from nnclass.errors import NNClassError, Problems
from nnclass.results import folder
from nnclass.results.batch_record import why_stale
from nnclass.results.format import CONFIG, METRICS, PREDICTIONS_NPZ, RUN, VARIANTS, Files
from nnclass.results.result import Result, is_run
from nnclass.results.variants import VariantsRecord, runs_in

_STORED = METRICS, CONFIG, PREDICTIONS_NPZ


def baseline(
    results: str | PathLike[str] = "results",
    *,
    out: str | PathLike[str] | None = None,
    with_rows: bool = False,
) -> list[str]:
    """Replace the baseline in `out`, by default `results/baseline`. Returns the names of its runs.

    `with_rows` also stores every row's id, label and probabilities.
    """
    root = Path(results)
    place = root / "baseline" if out is None else Path(out)
    if is_run(root) or not (names := runs_in(root)):
        raise NNClassError("this is no folder of runs.", "Run `nnclass batch` first.", root)
    earlier, problems = runs_in(place), Problems()
    files: Files = {}
    if is_run(place) or any((place / name / RUN).exists() for name in earlier):
        raise NNClassError("this folder holds whole results.", "Give --out one of its own.", place)
    for name in names:
        with problems.gathered():
            (result := Result(root / name)).verify()
            if why := why_stale(result):
                raise NNClassError(f"this run is stale: {why}", "", root / name)
            wanted = _STORED if with_rows else _STORED[:2]
            files |= {f"{name}/{file}": result.read(file) for file in wanted if result.has(file)}
        if record := VariantsRecord.read((root / name).parent):
            files[(Path(name).parent / VARIANTS).as_posix()] = record.beside({})[VARIANTS]
    problems.raise_any()
    for name in {*names, *earlier}:
        if (place / name).exists() and any((place / name / file).exists() for file in _STORED):
            _refuse_foreign(place / name)
    for name, content in files.items():
        with folder.replacing(place / name) as file:
            file.write(content)
    for name in earlier:
        own = [f"{name}/{file}" for file in _STORED] + [(Path(name).parent / VARIANTS).as_posix()]
        for obsolete in (each for each in own if each not in files):
            (place / obsolete).unlink(missing_ok=True)
        with suppress(OSError):  # Only those that are empty now.
            (place / name).rmdir()
            (place / name).parent.rmdir()
    return names


def _refuse_foreign(run: Path) -> None:
    with suppress(OSError, ValueError, TypeError):
        if "test_rows_hash" in json.loads((run / METRICS).read_bytes()):
            return
    problem = "nnclass did not write the files here, and will not replace them."
    raise NNClassError(problem, "Move them, or choose another --out.", run)
