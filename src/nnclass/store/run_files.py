"""The bytes of one run's files, which are never mixed with those of a later run in its folder."""

import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from nnclass.errors import NNClassError
from nnclass.store.format import FIGURES_FOLDER, MODEL, MODEL_FOLDER

type Identity = tuple[int, int, int]


class RunFiles:
    """Files that are `held` in memory, and others that are read while the folder is unchanged."""

    def __init__(self, folder: Path, held: Mapping[str, bytes] | None = None) -> None:
        self._folder = folder.absolute()
        self._held = dict(held or {})
        self._on_disk = held is None
        # The folder may be a `model` folder that was moved by itself.
        self._model_alone = self._on_disk and (folder / Path(MODEL).name).exists()
        self._identities = self._identify() if self._on_disk else {}

    def relative(self, name: str) -> str:
        return name.removeprefix(MODEL_FOLDER) if self._model_alone else name

    def has(self, name: str) -> bool:
        return name in self._held or self.relative(name) in self._identities

    def read(self, name: str) -> bytes:
        if name in self._held:
            return self._held[name]
        relative = self.relative(name)
        with suppress(FileNotFoundError), (self._folder / relative).open("rb") as file:
            if _identity(os.fstat(file.fileno())) == self._identities[relative]:
                return file.read()
        problem = "this run was replaced or removed after it was opened."
        raise NNClassError(problem, "Open it again.", self._folder)

    def hold(self, names: Iterable[str]) -> None:
        self._held |= {name: self.read(name) for name in names if self.has(name)}

    def _identify(self) -> dict[str, Identity]:
        """Of every file, at one moment: so again if a refit came in between."""
        earlier = None
        for _ in range(5):
            found = {}
            for pattern in "*", f"{MODEL_FOLDER}*", f"{FIGURES_FOLDER}*":
                for path in self._folder.glob(pattern):
                    with suppress(OSError):
                        if path.is_file():
                            found[path.relative_to(self._folder).as_posix()] = _identity(
                                path.stat()
                            )
            if found == earlier:
                break
            earlier = found
        return found


def _identity(status: os.stat_result) -> Identity:
    return status.st_ino, status.st_size, status.st_mtime_ns
