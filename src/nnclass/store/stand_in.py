"""Replacing a result in one step, while the folder and the user's files keep their identity.

A stand-in, which holds the new result and hard links to the user's files, is exchanged with the
folder. The folder gets the new result while it is out of sight, and is exchanged back. Whatever
was saved to the stand-in meanwhile is then moved over. A journal lets a later process finish.
"""

import json
import os
import shutil
import stat
import uuid
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from nnclass.store import disk

_SPARE = "folder"
_JOURNAL = "journal.json"  # The spare is whichever folder is out of sight.


class _Journal(NamedTuple):
    original_inode: int
    new: list[str]
    obsolete: list[str]
    as_built: dict[str, list[int]]  # The version of each entry of the stand-in.


def create(folder: Path, files: Mapping[str, bytes]) -> None:
    """A first result needs only a rename."""
    spare = _workspace(folder) / _SPARE
    try:
        spare.mkdir(parents=True)
        disk.write_files(spare, files)
        spare.rename(folder)
    finally:
        finish(folder)


def replace(folder: Path, files: Mapping[str, bytes], obsolete: list[str]) -> bool:
    """False, with nothing changed, where there can be no stand-in."""
    try:
        _build(folder, files, obsolete)
        disk.exchange(_workspace(folder) / _SPARE, folder)
    except OSError:
        return False
    finally:
        finish(folder)
    return True


def is_unfinished(folder: Path) -> bool:
    return os.path.lexists(_workspace(folder))


def finish(folder: Path) -> None:
    """Complete a replacement from wherever it stopped, or drop one that never came into sight."""
    workspace = _workspace(folder)
    spare = workspace / _SPARE
    if os.path.lexists(workspace / _JOURNAL) and spare.exists():
        journal = _Journal(*json.loads((workspace / _JOURNAL).read_text()))
        folder.mkdir(exist_ok=True)
        if spare.stat().st_ino == journal.original_inode:
            _link_result(folder, spare, journal)
            disk.exchange(spare, folder)
        try:
            _hand_back(spare, folder, "", journal)
        except OSError:  # The result is whole. What is left waits for the next attempt.
            return
    shutil.rmtree(workspace, ignore_errors=True)


def _workspace(folder: Path) -> Path:
    return folder.parent / f".{folder.name}.nnclass-swap"


def _build(folder: Path, files: Mapping[str, bytes], obsolete: list[str]) -> None:
    workspace = _workspace(folder)
    spare = workspace / _SPARE
    draft = workspace / "draft.json"
    workspace.mkdir()
    _try_exchange(workspace)
    _link_users_files(folder, spare, "", {*files, *obsolete})
    disk.remove_files(spare, obsolete)
    if any((spare / name).parent.is_symlink() for name in files):
        raise OSError("writing through a link would change the earlier result")
    disk.write_files(spare, files)
    as_built = {path.relative_to(spare).as_posix(): _version(path) for path in spare.rglob("*")}
    draft.write_text(json.dumps(_Journal(folder.stat().st_ino, list(files), obsolete, as_built)))
    # Linked, not renamed, so that a disk without hard links fails before the exchange.
    os.link(draft, workspace / _JOURNAL)


def _try_exchange(workspace: Path) -> None:
    """Fail before there is a journal, since finishing from one needs the exchange too."""
    pair = workspace / "first", workspace / "second"
    for path in pair:
        path.touch()
    disk.exchange(*pair)


def _link_users_files(source: Path, target: Path, prefix: str, own: set[str]) -> None:
    target.mkdir()
    target.chmod(source.stat().st_mode | stat.S_IRWXU)  # A private folder stays private.
    for path in source.iterdir():
        with suppress(FileNotFoundError):  # Removed since it was listed.
            if _is_folder(path):
                _link_users_files(path, target / path.name, f"{prefix}{path.name}/", own)
            elif prefix + path.name not in own:
                os.link(path, target / path.name, follow_symlinks=False)


def _link_result(stand_in: Path, original: Path, journal: _Journal) -> None:
    for name in journal.new:
        (original / name).parent.mkdir(parents=True, exist_ok=True)
        (original / name).unlink(missing_ok=True)
        with suppress(FileNotFoundError):  # Deleted by the user after a kill.
            os.link(stand_in / name, original / name)
    disk.remove_files(original, journal.obsolete)


def _hand_back(source: Path, target: Path, prefix: str, journal: _Journal) -> None:
    """Empty a folder of the stand-in, deleting only links and moving all else to the original."""
    for path in source.iterdir():
        name = prefix + path.name
        home = target / path.name
        as_built = journal.as_built.get(name)
        if _is_folder(path) and (_version(path) == as_built or _is_folder(home)):
            _hand_back(path, home, f"{name}/", journal)
        elif _version(path) == as_built:
            path.unlink()
        else:
            target.mkdir(parents=True, exist_ok=True)
            if not disk.rename_if_free(path, home):
                _reconcile(path, home, as_built)
    source.rmdir()


def _reconcile(path: Path, home: Path, as_built: list[int] | None) -> None:
    """The later version gets the name. If both were changed, the other is kept beside it."""
    if _version(home) == as_built or path.lstat().st_mtime_ns > home.lstat().st_mtime_ns:
        disk.exchange(path, home)  # Unlike a rename, this cannot overwrite a save made just now.
    if _version(path) == as_built or os.path.samestat(path.lstat(), home.lstat()):
        path.unlink()
    else:
        path.rename(home.with_stem(f"{home.stem}.conflict-{uuid.uuid4().hex[:8]}"))


def _version(path: Path) -> list[int]:
    """Changes when a file is written or replaced, but not when it is linked or moved."""
    status = path.lstat()
    return [] if stat.S_ISDIR(status.st_mode) else [status.st_ino, status.st_mtime_ns]


def _is_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()
