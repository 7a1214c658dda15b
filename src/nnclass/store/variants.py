"""The folder of a config with `vary`: a run for each variant, and a record of which are current."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from nnclass.errors import NNClassError
from nnclass.store.folder import finish_interrupted
from nnclass.store.format import FORMAT, VARIANTS, Files, to_json
from nnclass.store.result import is_run


@dataclass(frozen=True)
class VariantsRecord:
    keys: list[str]
    labels: dict[str, list[str]]  # For each variant in order, of its value of each key.
    failures: dict[str, str]

    @classmethod
    def read(cls, folder: Path) -> Self | None:
        path = folder / VARIANTS
        if not (path).is_file():
            return None
        try:
            stored = json.loads(path.read_bytes())
            return cls(list(stored["keys"]), dict(stored["labels"]), dict(stored["failures"]))
        except ValueError, LookupError, TypeError:
            raise NNClassError("this file is damaged.", "Delete it, and fit again.", path) from None

    def beside(self, files: Files) -> Files:
        return files | {VARIANTS: to_json({"format": FORMAT, **vars(self), "files": sorted(files)})}


def runs_in(root: Path) -> list[str]:
    """The runs directly in a folder, and as `config/variant` those of its varied configs."""
    finish_interrupted(root)  # A baseline is replaced as a whole.
    found = []
    for each in sorted(root.iterdir()) if root.is_dir() else []:
        if each.name.startswith("."):
            continue
        if is_run(each):
            found.append(each.name)
        elif (each / VARIANTS).is_file():
            found += [f"{each.name}/{variant}" for variant in runs_in(each)]
    return found
