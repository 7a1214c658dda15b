"""The folder of an evaluation. Only the same model on the same table replaces one."""

import hashlib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from nnclass.errors import NNClassError
from nnclass.notices import Kind, Notice
from nnclass.store import format as names
from nnclass.store import places, write
from nnclass.store.places import is_run, runs_in
from nnclass.store.read import Result


@dataclass(frozen=True)
class Subject:
    """What is evaluated, and on what."""

    place: Path  # Of the run, or of the varied config.
    runs: dict[str, Result]  # By variant. A single run's is "".
    table: Path | None  # None for a DataFrame.
    table_hash: str | None
    sheet: str | None
    recalibration: str | None


def choose_folder(subject: Subject, root: Path, name: str | None) -> tuple[Path, list[Notice]]:
    """The one that is named, or else the first default name that would lose no other result."""
    if name is not None:
        place = write.folder_named(root, name)
        places.refuse_baseline(root, name)
        obstacle = _obstacle(subject, place)
        if obstacle:
            remedy = "Choose another --name, or move that folder."
            raise NNClassError(f"this folder holds {obstacle}.", remedy, place)
        return place, []
    candidates = [write.folder_named(root, each) for each in _default_names(subject)]
    free = [place for place in candidates if not _obstacle(subject, place)]
    if not free:
        problem = "this folder holds another result."
        raise NNClassError(problem, "Choose a --name.", candidates[0])
    place = next((each for each in free if _results_in(each)), free[0])
    places.refuse_baseline(root, place.name)
    obstacle = _obstacle(subject, candidates[0])
    if obstacle:
        text = f"{candidates[0].name} holds {obstacle}, so this is {place.name}."
        return place, [Notice.of(Kind.OTHER, text)]
    return place, []


def _default_names(subject: Subject) -> Iterator[str]:
    """RUN-on-TABLE; then with the folders that hold the two; then with a hash of both."""
    place = subject.place.absolute()
    run = place.name
    is_variant = (place.parent / names.VARIANTS).exists()
    longer_run = f"{place.parent.name}-{run}" if is_variant else run
    table = longer_table = (subject.table_hash or "")[:10]
    if subject.table:
        table = longer_table = Path(subject.table.name.removesuffix(".gz")).stem
        if subject.table.resolve().parent != Path.cwd():
            longer_table = f"{subject.table.absolute().parent.name}-{table}"
        if subject.sheet:
            longer_table += "-" + "".join(filter(str.isalnum, subject.sheet))
    ending = f"-{subject.recalibration}" if subject.recalibration else ""
    models = [each.read(names.MODEL) for each in subject.runs.values()]
    identity = repr([place.resolve(), models, subject.table_hash, subject.sheet])
    yield f"{run}-on-{table}{ending}"
    yield f"{longer_run}-on-{longer_table}{ending}"
    yield f"{longer_run}-on-{table}{ending}-{hashlib.sha256(identity.encode()).hexdigest()[:8]}"


def _results_in(place: Path) -> list[str]:
    return [""] if is_run(place) else runs_in(place)


def _obstacle(subject: Subject, place: Path) -> str | None:
    """What would be lost by writing there."""
    for variant in _results_in(place):
        evaluated = places.evaluation_in(place / variant)
        if evaluated is None:
            return "a fitted model"
        run = subject.runs.get(variant)
        source = places.evaluated_folder(place / variant, evaluated)
        is_same_run = source == (subject.place / variant).resolve()
        if bool(variant) == ("" in subject.runs):
            return "an evaluation of another model"
        if not _is_on_the_table(subject, place / variant, evaluated):
            return "an evaluation on another table"
        is_same_model = run is not None and _is_of_the_model(run, evaluated)
        if not is_same_run and not (run and is_same_model and _has_its_rule(run, place / variant)):
            return "an evaluation of another model"
        # A refitted run's scores follow it, as its own folder does. An updated model cannot be
        # made again once the model beneath it has gone.
        if run and evaluated["recalibration"] and not is_same_model:
            return "a recalibration of this run's earlier model"
    return None


def _is_of_the_model(run: Result, evaluated: names.Evaluated) -> bool:
    if run.model_hash and "model_hash" in evaluated:
        return evaluated["model_hash"] == run.model_hash
    stored = evaluated["predictions_hash"]
    return stored is not None and stored == run.metrics.get("predictions_hash")


def _has_its_rule(run: Result, place: Path) -> bool:
    with suppress(NNClassError):
        return Result(place).config.get("decision") == run.config.get("decision")
    return False


def _is_on_the_table(subject: Subject, place: Path, evaluated: names.Evaluated) -> bool:
    with suppress(NNClassError):
        stored = Result(place).run["data_hashes"].get("split.test_path")
        return stored == subject.table_hash and evaluated.get("sheet") == subject.sheet
    return False
