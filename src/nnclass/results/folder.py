"""Putting files on disk so that a failure leaves the earlier result whole."""

import ctypes
import glob
import json
import os
import shutil
import sys
import time
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from nnclass.errors import NNClassError, listed

_ABANDONED_SECONDS = 3600


def publish(destination: Path, files: Mapping[str, bytes]) -> None:
    """Build the folder beside its destination, with any files of the user's, and swap it in."""
    destination = destination.resolve()
    staging = destination.with_name(f".{destination.name}.partial-{uuid.uuid4().hex[:8]}")
    with _writing(destination):
        own = check_destination(destination, files)
        _remove_abandoned(destination)
        try:
            if destination.exists():
                _copy_foreign_files(destination, staging, own)
            for name, content in files.items():
                (staging / name).parent.mkdir(parents=True, exist_ok=True)
                (staging / name).write_bytes(content)
            _swap(staging, destination)
        finally:
            shutil.rmtree(staging, ignore_errors=True)


def check_destination(destination: Path, names: Mapping[str, object] | list[str]) -> set[str]:
    """The files there that nnclass wrote. Refuses a place where one of the user's would be lost."""
    nearest = next(path for path in (destination, *destination.absolute().parents) if path.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise NNClassError(
            "this is not a folder that can be written.", "Choose another --out.", nearest
        )
    own = _own_files(destination, set(names))
    if foreign := [name for name in names if name not in own and (destination / name).exists()]:
        problem = f"nnclass did not write {listed(foreign)} here, and will not replace it."
        raise NNClassError(
            problem, "Move it, rename the config, or choose another --out.", destination
        )
    return own


def _own_files(folder: Path, wanted: set[str]) -> set[str]:
    for name in "run.json", "metrics.json", "model/model.json":
        with suppress(OSError, ValueError, TypeError, KeyError):
            stored = json.loads((folder / name).read_bytes())
            if isinstance(stored["format"], int):
                # Without its list of files, a damaged or trimmed result can still be replaced.
                return {*stored["files"], name} if name == "run.json" else wanted
    return set()


def _copy_foreign_files(source: Path, target: Path, own: set[str]) -> None:
    def owned(folder: str, names: list[str]) -> list[str]:
        return [n for n in names if (Path(folder) / n).relative_to(source).as_posix() in own]

    shutil.copytree(source, target, symlinks=True, ignore=owned)
    for folder in {(target / name).parent for name in own} - {target}:
        with suppress(OSError):
            folder.rmdir()  # Only if nothing of the user's is in it.


def _remove_abandoned(destination: Path) -> None:
    for path in destination.parent.glob(f".{glob.escape(destination.name)}.partial-*"):
        with suppress(OSError):
            if time.time() - path.stat().st_ctime > _ABANDONED_SECONDS:
                shutil.rmtree(path)


def _swap(staging: Path, destination: Path) -> None:
    """Afterwards `staging` holds the earlier result, if there was one."""
    if not destination.exists():
        staging.rename(destination)
    elif not _exchange(staging, destination):
        earlier = staging.with_name(staging.name.replace(".partial-", ".earlier-"))
        destination.rename(earlier)
        try:
            staging.rename(destination)
        finally:
            earlier.rename(staging if destination.exists() else destination)


def _exchange(first: Path, second: Path) -> bool:
    """Swap two folders in one step where the system can, so that no kill falls in between."""
    paths, here, swap = (os.fsencode(first), os.fsencode(second)), -100, 2
    with suppress(AttributeError):
        if sys.platform == "linux":
            return ctypes.CDLL(None).renameat2(here, paths[0], here, paths[1], swap) == 0
        if sys.platform == "darwin":
            return ctypes.CDLL(None).renamex_np(*paths, swap) == 0
    return False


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
    """False if something is there already."""
    with _writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        with suppress(FileExistsError), path.open("xb") as file:
            file.write(content)
            return True
    return False


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        remedy = "Check the path, its permissions and the free space."
        raise NNClassError(f"cannot write here: {error.strerror or error}.", remedy, path) from None
