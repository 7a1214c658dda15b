"""The file-system operations from which a result is replaced."""

import ctypes
import os
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
lazy import fcntl
lazy import msvcrt


def write_files(folder: Path, files: Mapping[str, bytes]) -> None:
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)


def remove_files(folder: Path, names: Iterable[str]) -> None:
    """Remove files, and the sub-folders that this leaves empty. `folder` is a resolved path."""
    for name in names:
        path = folder / name
        # Names come from run.json, which may have been edited to point anywhere.
        if path.parent.resolve().is_relative_to(folder) and not path.is_dir():
            with suppress(FileNotFoundError, NotADirectoryError):
                path.unlink()
            if path.parent.resolve() != folder:
                with suppress(OSError):
                    path.parent.rmdir()


def exchange(first: Path, second: Path) -> None:
    """Swap two paths in one step, so that no kill falls in between."""
    _rename(first, second, linux_flag=2, macos_flag=2)


def rename_if_free(source: Path, target: Path) -> bool:
    """False if something is at `target` already."""
    with suppress(FileExistsError):
        _rename(source, target, linux_flag=1, macos_flag=4)
        return True
    return False


def _rename(source: Path, target: Path, linux_flag: int, macos_flag: int) -> None:
    paths = (os.fsencode(source), os.fsencode(target))
    here = -100
    library = None if sys.platform == "win32" else ctypes.CDLL(None, use_errno=True)
    renameat2 = getattr(library, "renameat2", None)
    if renameat2:
        failed = renameat2(here, paths[0], here, paths[1], linux_flag)
    elif renamex_np := getattr(library, "renamex_np", None):
        failed = renamex_np(*paths, macos_flag)
    else:
        raise OSError("this system cannot exchange folders")
    if failed:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Wait for other processes to finish here. Leaves no file, and a kill releases it."""
    with ExitStack() as stack:
        if sys.platform == "win32":
            with suppress(FileNotFoundError, PermissionError):
                flags = os.O_CREAT | os.O_RDWR | os.O_TEMPORARY
                handle = os.open(folder / ".nnclass-lock", flags)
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
