"""Writing results so that a failure or a kill loses nothing, and no user's file is replaced.

A folder is written in place, so it and the user's files in it keep their identity:

1. The new files, and a list of the earlier ones, are staged in `.nnclass-writing` inside it.
2. That is renamed `.nnclass-ready`. Until this step the earlier result counts, and then the new.
3. All the earlier files are removed, and only then are the new ones moved in. So the folder never
   shows files of two results, and while it shows run.json it is whole.

Step 3 can be repeated from any point, so the next process to read or write the folder finishes
it after a kill. Writers take turns by a lock on the folder's parent.
"""

import json
import os
import shutil
import stat
import sys
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO
lazy import fcntl
lazy import msvcrt

from nnclass.errors import NNClassError, listed
from nnclass.store.format import METRICS, MODEL, RUN, VARIANTS

_WRITING = ".nnclass-writing"
_READY = ".nnclass-ready"
_STAGED_FILES = "files"
_OBSOLETE = "obsolete.json"
_WINDOWS_LOCK = ".nnclass-lock"
_DEEPEST_SUB_FOLDER = 2  # A baseline holds `config/variant`.
_READ_ATTEMPTS = 10
_SIGNATURE_WITHIN_BYTES = 400


def publish(destination: Path, files: Mapping[str, bytes], inputs: Iterable[Path] = ()) -> None:
    """Replace the result in a folder with `files`, which are keyed by their paths within it.

    `inputs` are the files that the new result was made from, which it must not replace.
    """
    destination = destination.resolve()
    replace_files(destination, files, lambda: _replaceable(destination, set(files), inputs))


def replace_files(
    destination: Path, files: Mapping[str, bytes], list_earlier: Callable[[], set[str]]
) -> None:
    """Put `files` in the place of those that `list_earlier` names: all of them, or none.

    `list_earlier` is called once no other process can be writing the folder.
    """
    destination = destination.resolve()
    with _reporting_failure(destination), ExitStack() as stack:
        destination.parent.mkdir(parents=True, exist_ok=True)
        stack.enter_context(_sole_writer(destination))
        recorded = _files_within(destination, list_earlier())
        earlier = [name for name in recorded if os.path.lexists(destination / name)]
        _refuse_unwritable(destination, [*files, *earlier])
        if not destination.exists():
            destination.mkdir(exist_ok=True)
            stack.callback(_remove_if_empty, destination)
        try:
            _stage(destination, files, earlier)
            _move_into_place(destination)
        except BaseException:  # Ctrl-C too leaves one result whole.
            _recover(destination)
            raise


def check_destination(destination: Path, names: Iterable[str], inputs: Iterable[Path] = ()) -> None:
    """Refuse now, before the work is done, a folder where `publish` would refuse these names."""
    with _reporting_failure(destination), _sole_writer(destination.resolve()):
        _replaceable(destination, set(names), inputs)


def between_writes[Seen](folder: Path, look: Callable[[], Seen]) -> Seen:
    """Return what `look` sees of a folder at a moment when no write of it is half done.

    This waits for a write that is under way, and finishes one that was killed. It raises
    NNClassError where it cannot, as in a read-only copy.
    """
    folders = _folders_written_with(folder)
    attempts = 0
    while True:
        for half_written in filter(_is_half_written, folders):
            _finish_for_reader(half_written)
        seen = look()
        if any(map(_is_half_written, folders)):
            continue
        # A second look shows whether a write ended during the first. The attempts are limited,
        # since a user's log in the folder may never stop changing.
        attempts += 1
        if look() == seen or attempts == _READ_ATTEMPTS:
            return seen


def _folders_written_with(folder: Path) -> list[Path]:
    """The folder, and those above it whose write could include it, such as a baseline."""
    folder = Path(os.path.realpath(folder))
    above = folder.parents[:_DEEPEST_SUB_FOLDER]
    return [folder, *(parent for parent in above if not _is_public(parent))]


def _is_public(folder: Path) -> bool:
    """Whether any user could have staged a write here, as in /tmp."""
    with suppress(OSError):
        return bool(folder.stat().st_mode & stat.S_ISVTX)
    return False


def _is_half_written(folder: Path) -> bool:
    return (folder / _READY).exists()


def _finish_for_reader(folder: Path) -> None:
    try:
        with _locked(folder.parent):
            _move_into_place(folder)
    except OSError as error:
        cause = error.strerror or error
        problem = f"a write of this folder was cut short, and cannot be finished: {cause}."
        remedy = f"Make it writable, or open a copy of it that includes {_READY}."
        raise NNClassError(problem, remedy, folder) from None


@contextmanager
def _sole_writer(folder: Path) -> Iterator[None]:
    """Within this, no other write of the folder is under way or half done."""
    with _locked(folder.parent):  # The folder itself may not exist yet.
        _recover(folder)
        yield


def _recover(folder: Path) -> None:
    """Discard a write that was not staged whole, and finish one that was."""
    shutil.rmtree(folder / _WRITING, ignore_errors=True)
    _move_into_place(folder)


def _stage(folder: Path, files: Mapping[str, bytes], earlier: list[str]) -> None:
    staging = folder / _WRITING
    staging.mkdir()
    for name, content in files.items():
        path = staging / _STAGED_FILES / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    (staging / _OBSOLETE).write_text(json.dumps(earlier))
    staging.rename(folder / _READY)


def _move_into_place(folder: Path) -> None:
    """Carry out what is left of a staged write, if there is one."""
    if not _is_half_written(folder):
        return
    staged = folder / _READY / _STAGED_FILES
    obsolete = folder / _READY / _OBSOLETE
    if obsolete.exists():
        _remove_earlier(folder, json.loads(obsolete.read_text()), staged)
        obsolete.unlink()  # From here on, files of those names are the new ones.
    names = [path.relative_to(staged).as_posix() for path in staged.rglob("*") if path.is_file()]
    for name in _record_last(names):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.move(staged / name, folder / name)  # A sub-folder may be a link to another disk.
    shutil.rmtree(folder / _READY)


def _remove_earlier(folder: Path, names: list[str], staged: Path) -> None:
    """Remove these files, and any sub-folder that this empties and the new result does not use."""
    for name in reversed(_record_last(_files_within(folder, names))):
        path = folder / name
        with suppress(FileNotFoundError, NotADirectoryError):
            path.unlink()
        for sub_folder in Path(name).parents[:-1]:
            if not (staged / sub_folder).exists():
                _remove_if_empty(folder / sub_folder)


def _record_last(names: Iterable[str]) -> list[str]:
    """Sort names so that the file which lists the others comes after them."""
    return sorted(names, key=lambda name: (name in (RUN, VARIANTS), name))


def _files_within(folder: Path, names: Iterable[str]) -> list[str]:
    """Drop names that lead out of the resolved `folder`, as those in an edited run.json may."""
    within = []
    for name in names:
        path = folder / name
        leads_down = not Path(name).anchor and ".." not in Path(name).parts
        if leads_down and path.parent.resolve().is_relative_to(folder) and not path.is_dir():
            within.append(name)
    return within


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """Wait for other processes to finish here. The lock leaves no file, and a kill releases it."""
    with ExitStack() as stack:
        if sys.platform == "win32":
            with suppress(FileNotFoundError, PermissionError):
                flags = os.O_CREAT | os.O_RDWR | os.O_TEMPORARY
                handle = os.open(folder / _WINDOWS_LOCK, flags)
                stack.callback(os.close, handle)
                while True:
                    with suppress(OSError):  # Each attempt gives up after ten seconds.
                        msvcrt.locking(handle, msvcrt.LK_LOCK, 1)
                        break
        else:
            with suppress(OSError):  # The folder may not exist yet, or its disk have no locks.
                handle = os.open(folder, os.O_RDONLY)
                stack.callback(os.close, handle)
                fcntl.flock(handle, fcntl.LOCK_EX)
        yield


def _replaceable(destination: Path, names: set[str], inputs: Iterable[Path]) -> set[str]:
    """Return the earlier result's files. Refuse if writing `names` would lose any other file."""
    _refuse_unwritable(destination, names)
    recorded = _earlier_files(destination, names)
    earlier = {name for name in recorded if not (destination / name).is_dir()}
    foreign = sorted(name for name in names - earlier if os.path.lexists(destination / name))
    if foreign:
        problem = f"nnclass did not write {listed(foreign)} here, and will not replace it."
        remedy = "Move it, rename the config, or choose another --out."
        raise NNClassError(problem, remedy, destination)
    refuse_inputs([destination / name for name in earlier], inputs)
    return earlier


def _earlier_files(folder: Path, new_names: set[str]) -> set[str]:
    """The names of the files in `folder` that nnclass wrote."""
    for name in RUN, VARIANTS, METRICS, MODEL:
        with suppress(OSError, ValueError, TypeError, KeyError):
            stored = json.loads((folder / name).read_bytes())
            if not isinstance(stored["format"], int):
                continue
            if name in (RUN, VARIANTS):
                return {*stored["files"], name}
            # Without its list of files, a damaged or trimmed result can still be replaced.
            return new_names
    return set()


def _refuse_unwritable(destination: Path, names: Iterable[str]) -> None:
    folders = {destination} | {(destination / name).parent for name in names}
    for folder in sorted(folders):
        lineage = [folder, *folder.absolute().parents]
        nearest = next(filter(os.path.lexists, lineage))
        if not nearest.is_dir() or not os.access(nearest, os.W_OK):
            problem = "this is not a folder that can be written."
            raise NNClassError(problem, "Choose another --out.", nearest)


def refuse_inputs(outputs: Iterable[Path], inputs: Iterable[Path]) -> None:
    """Refuse to replace a file that the command itself reads."""
    existing_inputs = [path for path in inputs if path.exists()]
    for output in outputs:
        if output.exists() and any(map(output.samefile, existing_inputs)):
            problem = "this file is an input, and the new result would replace it."
            raise NNClassError(problem, "Use a copy of it, or choose another --out.", output)


def folder_named(root: Path, name: str, where: str = "") -> Path:
    """Return `root / name`, and refuse a name that would lead anywhere else."""
    if name in ("", ".", "..") or (root / name).parent != root:
        problem = f"{name!r} cannot name a results folder."
        raise NNClassError(problem, "Use a plain file name.", where)
    return root / name


def relative_path(folder: Path, path: Path) -> str:
    """Return `path` as a file in `folder` should name it, so that the project can be moved."""
    with suppress(ValueError):  # On Windows, no relative path leads to another drive.
        return Path(os.path.relpath(path.resolve(), folder.resolve())).as_posix()
    return path.resolve().as_posix()


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """Open a file that takes the place of `path` only when it is complete."""
    with _reporting_failure(path):
        if path.exists() and not path.is_file():  # A pipe or a device cannot be replaced.
            with path.open("wb") as file:
                yield file
            return
        path = path.resolve()
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_name(f".{path.name}.partial-{uuid.uuid4().hex[:8]}")
        try:
            with partial.open("wb") as file:
                yield file
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)


def has_signature(path: Path, signature: bytes) -> bool:
    """Whether the file shows, near its start, the bytes by which nnclass knows it wrote it."""
    with _reporting_failure(path):
        return path.is_file() and signature in path.read_bytes()[:_SIGNATURE_WITHIN_BYTES]


def refuse_foreign(path: Path, signature: bytes) -> None:
    """Refuse to replace anything at `path` that lacks the signature."""
    if path.exists() and not has_signature(path, signature):
        problem = "nnclass did not write this file, and will not replace it."
        raise NNClassError(problem, "Move it, or choose another --out.", path)


def replace_signed(path: Path, content: bytes, signature: bytes) -> None:
    """Write one file whole. Any that is there already must have the signature."""
    refuse_foreign(path, signature)
    with replacing(path) as file:
        file.write(content)


def create_file(path: Path, content: bytes) -> bool:
    """Write a new file, or return False if one is there. A failure leaves no file or new folder."""
    with _reporting_failure(path), ExitStack() as undo:
        for folder in reversed(path.parents):
            if not folder.exists():
                folder.mkdir(exist_ok=True)
                undo.callback(_remove_if_empty, folder)
        try:
            file = path.open("xb")
        except FileExistsError:
            return False
        undo.callback(path.unlink)
        with file:
            file.write(content)
        undo.pop_all()
    return True


@contextmanager
def _reporting_failure(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        remedy = "Check the path, its permissions and the free space."
        raise NNClassError(f"cannot write here: {error.strerror or error}.", remedy, path) from None
