"""The files that runs are made from, which no command writes over."""

import hashlib
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from nnclass.errors import NNClassError
from nnclass.store import format as names
from nnclass.store.result import Result, is_run
from nnclass.store.variants import runs_in
lazy from nnclass.config.base import path_from
lazy from nnclass.config.datasets import PATH_KEYS
lazy from nnclass.config.extending import read_config
lazy from nnclass.data.io.statistical import catalog_of
lazy from nnclass.store.places import is_baseline_run

type Inputs = dict[Path, str | None]  # With the hash of each.
# No table of predictions has such a name, and earlier formats do not say which config was theirs.
_NEVER_OUTPUT = {".yaml": "a config", ".yml": "a config", ".sas7bcat": "a catalog of labels"}


def hash_file(path: Path) -> str | None:
    with suppress(OSError), path.open("rb") as file:  # Reading the data reports the cause.
        return hashlib.file_digest(file, "sha256").hexdigest()
    return None


def config_files(config: str | os.PathLike[str] | Mapping[str, Any]) -> list[Path]:
    """A config's file, if it has one, and those that it extends. It has been opened already."""
    name = config.get("extends") if isinstance(config, Mapping) else config
    folder = Path.cwd()
    files: list[Path] = []
    while name is not None:
        path = path_from(folder, name).resolve()
        if path in files or not path.is_file():  # A pipe can be read only once.
            break
        files.append(path)
        folder = path.parent
        name = read_config(path).tree.get("extends")
    return files


def with_catalogs(tables: Iterable[Path]) -> list[Path]:
    return [path for table in tables for path in (table, catalog_of(table)) if path]


def inputs_of(run: Result) -> Inputs:
    """As far as the folder says. Before format 3, it names only the data."""
    inputs: Inputs = {}
    with suppress(NNClassError):  # A model can be moved without the rest of its folder.
        folder = run.folder.resolve()
        inputs = {(folder / path).resolve(): found for path, found in run.run["inputs"].items()}
    if inputs:
        return inputs
    with suppress(NNClassError):
        hashes = run.origin["data_hashes"] if run.has(names.RUN) and run.origin else {}
        for key in PATH_KEYS:
            section, _, name = key.partition(".")
            path = run.config.get(section, {}).get(name)
            if path:
                table = (run.folder.resolve() / path).resolve()
                inputs |= dict.fromkeys(with_catalogs([table])) | {table: hashes.get(key)}
    return inputs


def refuse_to_replace(out: Path, table: Path, run: Path) -> None:
    """Refuse an output that is `table`, part of a result, or an input of `run` or a run near it."""
    if out.is_file() and (what := _what_is_lost(out, table, run)):
        raise NNClassError(f"--out would replace {what}.", "Choose another name.", out)


def _what_is_lost(out: Path, table: Path, run: Path) -> str | None:
    if table.exists() and out.samefile(table):
        return "the table itself"
    what = _NEVER_OUTPUT.get(out.resolve().suffix.lower())
    if what:
        return what
    if _is_of_a_result(out.resolve()):
        return "a file of the run" if out.resolve().is_relative_to(run.resolve()) else "a result"
    content = hash_file(out)
    for result in _runs_near(run.resolve()):
        for path, stored_hash in inputs_of(result).items():
            # Where the folder or the file has been moved since, only its content can tell.
            is_input = out.samefile(path) if path.exists() else content and content == stored_hash
            if is_input:
                return f"a file that the run {result.name} was made from"
    return None


def _is_of_a_result(path: Path) -> bool:
    model_files = [Path(name).name for name in (names.MODEL, names.ARRAYS, names.DECISION)]
    if path.name in model_files and path.with_name(model_files[0]).exists():
        return True
    if path.name in (names.VARIANTS, names.COMPARISON):
        return path.with_name(names.VARIANTS).exists()
    if path.name in (names.BATCH, names.SUMMARY, names.INDEX):
        return path.with_name(names.BATCH).exists()
    if is_baseline_run(path.parent):
        return path.name in names.BASELINE_FILES
    for folder in filter(is_run, path.parents[:2]):
        with suppress(NNClassError):
            if path.relative_to(folder).as_posix() in (*Result(folder).run["files"], names.RUN):
                return True
    return False


def _runs_near(run: Path) -> Iterator[Result]:
    """This run, the others in its root, and those in the default root."""
    if not is_run(run) and is_run(run.parent):  # Its `model` folder was given.
        run = run.parent
    root = run.parent.parent if (run.parent / names.VARIANTS).exists() else run.parent
    folders = [run]
    for each in root, Path("results").resolve():
        with suppress(OSError):  # A neighbour may be another user's.
            folders += [each / name for name in runs_in(each)]
    for folder in dict.fromkeys(folders):
        with suppress(NNClassError):
            yield Result(folder)
