"""Replacing a result a file at a time, where folders cannot be exchanged.

The new files are first written whole inside the folder, so that a later process can finish.
"""

import json
import shutil
from collections.abc import Mapping
from pathlib import Path

from nnclass.store import disk

_WRITING = ".nnclass-writing"
_READY = ".nnclass-ready"
_FILES = "files"
_OBSOLETE = "obsolete.json"


def replace(folder: Path, files: Mapping[str, bytes], obsolete: list[str]) -> None:
    try:
        disk.write_files(folder / _WRITING / _FILES, files)
        (folder / _WRITING / _OBSOLETE).write_text(json.dumps(obsolete))
        (folder / _WRITING).rename(folder / _READY)
    finally:
        finish(folder)


def is_unfinished(folder: Path) -> bool:
    return (folder / _WRITING).exists() or (folder / _READY).exists()


def finish(folder: Path) -> None:
    """Move a complete staged result into place, and discard an incomplete one."""
    shutil.rmtree(folder / _WRITING, ignore_errors=True)
    ready = folder / _READY
    if not ready.exists():
        return
    if (ready / _OBSOLETE).exists():
        disk.remove_files(folder, json.loads((ready / _OBSOLETE).read_text()))
        (ready / _OBSOLETE).unlink()
    staged = ready / _FILES
    names = [path.relative_to(staged) for path in staged.rglob("*") if path.is_file()]
    for name in sorted(names, key=lambda name: name == Path("run.json")):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.move(staged / name, folder / name)  # A sub-folder may be a link to another disk.
    shutil.rmtree(ready)
