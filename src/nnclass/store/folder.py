"""Putting files on disk so that a failure leaves the earlier result whole."""

import json
import os
import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO

from nnclass.errors import NNClassError, listed
from nnclass.store import disk, in_place, stand_in


def publish(destination: Path, files: Mapping[str, bytes], inputs: Iterable[Path] = ()) -> None:
    """Replace the result in a folder. The folder itself and the user's files in it stay.

    `inputs` are the files that the new result was made from, which it must not replace.
    """
    destination = destination.resolve()
    with _ready(destination):
        _swap_in(destination, files, _replaceable(destination, set(files), inputs))


def replace_files(destination: Path, files: Mapping[str, bytes], earlier: set[str]) -> None:
    """Put `files` in the place of those named in `earlier`: all of them, or none."""
    destination = destination.resolve()
    with _ready(destination):
        _swap_in(destination, files, earlier)


@contextmanager
def _ready(destination: Path) -> Iterator[None]:
    with _writing(destination):
        destination.parent.mkdir(parents=True, exist_ok=True)
        with _settled(destination):
            yield


def _swap_in(destination: Path, files: Mapping[str, bytes], earlier: set[str]) -> None:
    obsolete = sorted(earlier - set(files))
    if not destination.exists():
        stand_in.create(destination, files)
    elif not stand_in.replace(destination, files, obsolete):
        in_place.replace(destination, files, obsolete)


def path_from(folder: Path, path: Path) -> str:
    """`path` as a file in `folder` should name it, so that the project can be moved."""
    with suppress(ValueError):  # On Windows, no relative path leads to another drive.
        return Path(os.path.relpath(path.resolve(), folder.resolve())).as_posix()
    return path.resolve().as_posix()


def finish_interrupted(destination: Path) -> None:
    """Complete a `publish` that was killed, or wait for one that is under way."""
    destination = destination.resolve()
    if not os.access(destination, os.W_OK):
        return
    if in_place.is_unfinished(destination):
        with _writing(destination), disk.locked(destination.parent):
            in_place.finish(destination)
    if stand_in.is_unfinished(destination):
        with suppress(OSError), disk.locked(destination.parent):  # The result is whole anyway.
            stand_in.finish(destination)


def folder_named(root: Path, name: str, where: str = "") -> Path:
    if name in ("", ".", "..") or (root / name).parent != root:
        raise NNClassError(
            f"{name!r} cannot name a results folder.", "Use a plain file name.", where
        )
    return root / name


def check_destination(
    destination: Path, names: Iterable[str], inputs: Iterable[Path] = ()
) -> set[str]:
    """The files there that nnclass wrote. Refuses a place where one of the user's would be lost."""
    with _writing(destination), _settled(destination.resolve()):
        return _replaceable(destination, set(names), inputs)


@contextmanager
def _settled(destination: Path) -> Iterator[None]:
    """No other `publish` is under way or half done."""
    with disk.locked(destination.parent):  # Not the folder itself, which is exchanged.
        stand_in.finish(destination)
        in_place.finish(destination)
        yield


def _replaceable(destination: Path, names: set[str], inputs: Iterable[Path]) -> set[str]:
    for folder in sorted({destination, *((destination / name).parent for name in names)}):
        nearest = next(p for p in (folder, *folder.absolute().parents) if os.path.lexists(p))
        if not nearest.is_dir() or not os.access(nearest, os.W_OK):
            raise NNClassError(
                "this is not a folder that can be written.", "Choose another --out.", nearest
            )
    own = {name for name in _own_files(destination, names) if not (destination / name).is_dir()}
    foreign = sorted(name for name in names - own if os.path.lexists(destination / name))
    if foreign:
        problem = f"nnclass did not write {listed(foreign)} here, and will not replace it."
        raise NNClassError(
            problem, "Move it, rename the config, or choose another --out.", destination
        )
    refuse_inputs([destination / name for name in own], inputs)
    return own


def refuse_inputs(outputs: Iterable[Path], inputs: Iterable[Path]) -> None:
    """Refuse to replace a file that the command itself reads."""
    present = [path for path in inputs if path.exists()]
    for output in outputs:
        if output.exists() and any(map(output.samefile, present)):
            problem = "this file is an input, and the new result would replace it."
            raise NNClassError(problem, "Use a copy of it, or choose another --out.", output)


def _own_files(folder: Path, wanted: set[str]) -> set[str]:
    for name in "run.json", "variants.json", "metrics.json", "model/model.json":
        with suppress(OSError, ValueError, TypeError, KeyError):
            stored = json.loads((folder / name).read_bytes())
            if isinstance(stored["format"], int):
                # Without its list of files, a damaged or trimmed result can still be replaced.
                return {*stored["files"], name} if name in ("run.json", "variants.json") else wanted
    return set()


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """A file that takes the place of `path` only when it is complete."""
    with _writing(path):
        if path.exists() and not path.is_file():  # A pipe or a device cannot be swapped.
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


def write_own(path: Path, content: bytes, mark: bytes) -> None:
    refuse_foreign(path, mark)
    with replacing(path) as file:
        file.write(content)


def is_own(path: Path, mark: bytes) -> bool:
    """A file of nnclass's shows `mark` near its start."""
    with _writing(path):
        return path.is_file() and mark in path.read_bytes()[:400]


def refuse_foreign(path: Path, mark: bytes) -> None:
    if path.exists() and not is_own(path, mark):
        problem = "nnclass did not write this file, and will not replace it."
        raise NNClassError(problem, "Move it, or choose another --out.", path)


def create_file(path: Path, content: bytes) -> bool:
    """False if something is there already. A failure leaves no file, and no new folder."""
    with _writing(path), ExitStack() as undo:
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


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        remedy = "Check the path, its permissions and the free space."
        raise NNClassError(f"cannot write here: {error.strerror or error}.", remedy, path) from None
