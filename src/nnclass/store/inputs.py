"""The files that runs are made from, which no command writes over."""

import hashlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from nnclass.errors import NNClassError
from nnclass.store import format as names
from nnclass.store.places import is_baseline_run, is_run, runs_in
from nnclass.store.read import Result
lazy from nnclass.config.datasets import PATH_KEYS
lazy from nnclass.data.io.statistical import catalog_of

type Inputs = dict[Path, str | None]  # The hash of each file, or None if it is not known.
# No table of predictions has such a name, and earlier formats do not say which config was theirs.
_NEVER_OUTPUT = {".yaml": "a config", ".yml": "a config", ".sas7bcat": "a catalog of labels"}


def hash_file(path: Path) -> str | None:
    """Return the SHA-256 of a file, or None if it cannot be read."""
    with suppress(OSError), path.open("rb") as file:  # Reading the data reports the cause.
        return hashlib.file_digest(file, "sha256").hexdigest()
    return None


def with_catalogs(tables: Iterable[Path]) -> list[Path]:
    """Return the tables, each followed by its catalog of labels if it has one."""
    paths = []
    for table in tables:
        paths.append(table)
        catalog = catalog_of(table)
        if catalog:
            paths.append(catalog)
    return paths


def inputs_of(run: Result) -> Inputs:
    """Return the files that a run was made from, as far as its folder says."""
    return _recorded_inputs(run) or _data_named_in_config(run)


def _recorded_inputs(run: Result) -> Inputs:
    folder = run.folder.resolve()
    with suppress(NNClassError):  # A model can be moved without the rest of its folder.
        recorded = run.run["inputs"]
        return {(folder / path).resolve(): file_hash for path, file_hash in recorded.items()}
    return {}


def _data_named_in_config(run: Result) -> Inputs:
    """A baseline, or a run from before format 3, names only its data."""
    inputs: Inputs = {}
    with suppress(NNClassError):
        hashes = run.run["data_hashes"] if run.has(names.RUN) else {}
        for key in PATH_KEYS:
            section, _, name = key.partition(".")
            path = run.config.get(section, {}).get(name)
            if path:
                table = (run.folder.resolve() / path).resolve()
                inputs |= dict.fromkeys(with_catalogs([table]))
                inputs[table] = hashes.get(key)
    return inputs


def refuse_to_replace(out: Path, table: Path | None, run: Path) -> None:
    """Refuse an output that is `table`, part of a result, or an input of `run` or a run near it."""
    if not out.is_file():
        return
    loss = _what_is_lost(out, table, run)
    if loss:
        raise NNClassError(f"--out would replace {loss}.", "Choose another name.", out)


def _what_is_lost(out: Path, table: Path | None, run: Path) -> str | None:
    if table and table.exists() and out.samefile(table):
        return "the table itself"
    out = out.resolve()
    run = run.resolve()
    suffix = out.suffix.lower()
    if suffix in _NEVER_OUTPUT:
        return _NEVER_OUTPUT[suffix]
    if _is_of_a_result(out):
        return "a file of the run" if out.is_relative_to(run) else "a result"
    out_hash = hash_file(out)
    for result in _runs_near(run):
        if _is_among(inputs_of(result), out, out_hash):
            return f"a file that the run {result.name} was made from"
    return None


def _is_among(inputs: Inputs, file: Path, file_hash: str | None) -> bool:
    for path, stored_hash in inputs.items():
        if path.exists():
            if file.samefile(path):
                return True
        # Where the folder or the file has been moved since, only its content can tell.
        elif file_hash is not None and file_hash == stored_hash:
            return True
    return False


def _is_of_a_result(path: Path) -> bool:
    model_files = [Path(name).name for name in (names.MODEL, names.ARRAYS, names.DECISION)]
    if path.name in model_files and path.with_name(Path(names.MODEL).name).exists():
        return True
    if path.name in (names.VARIANTS, names.COMPARISON):
        return path.with_name(names.VARIANTS).exists()
    if path.name in (names.BATCH, names.SUMMARY, names.INDEX):
        return path.with_name(names.BATCH).exists()
    if is_baseline_run(path.parent):
        return path.name in names.BASELINE_FILES
    for folder in filter(is_run, path.parents[:2]):  # It may be in `model` or `figures`.
        with suppress(NNClassError):
            run_files = [*Result(folder).run["files"], names.RUN]
            if path.relative_to(folder).as_posix() in run_files:
                return True
    return False


def _runs_near(run: Path) -> Iterator[Result]:
    """Yield this run, the others in its root, and those in the default root."""
    if not is_run(run) and is_run(run.parent):  # Its `model` folder was given.
        run = run.parent
    is_variant = (run.parent / names.VARIANTS).exists()
    its_root = run.parent.parent if is_variant else run.parent
    folders = [run]
    for root in its_root, Path("results").resolve():
        with suppress(OSError, NNClassError):  # A neighbour may be another user's.
            folders += [root / name for name in runs_in(root)]
    for folder in dict.fromkeys(folders):
        with suppress(NNClassError):
            yield Result(folder)
