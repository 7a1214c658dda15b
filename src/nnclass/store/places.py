"""What a folder holds: a run, a config's variants, a baseline or an evaluation.

Commands ask here so that one kind of result is never written over another. Every answer is of the
folder between writes, so one that a kill left half written is not mistaken for something else.
"""

import json
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from nnclass.errors import NNClassError
from nnclass.store import format as names
from nnclass.store.format import Evaluated, Files
from nnclass.store.write import between_writes


@dataclass(frozen=True)
class VariantsRecord:
    """variants.json: which variants a config with `vary` now has, and why any failed."""

    keys: list[str]  # Those that are varied.
    labels: dict[str, list[str]]  # For each variant in order, a label for its value of each key.
    failures: dict[str, str]  # The message of each variant that failed.

    @classmethod
    def read(cls, folder: Path) -> Self | None:
        """Return the record in `folder`, or None if that is not a varied config's."""
        path = folder / names.VARIANTS
        content = content_of(path)
        if content is None:
            return None
        try:
            stored = json.loads(content)
            return cls(list(stored["keys"]), dict(stored["labels"]), dict(stored["failures"]))
        except ValueError, LookupError, TypeError:
            raise NNClassError("this file is damaged.", "Delete it, and fit again.", path) from None

    def beside(self, files: Files) -> Files:
        """Return `files` with a variants.json that lists them."""
        stored = {"format": names.FORMAT, **vars(self), "files": sorted(files)}
        return files | {names.VARIANTS: names.to_json(stored)}


def is_run(path: Path) -> bool:
    """Whether this is a run's folder, or its part of a baseline."""
    try:
        return _has_any(path, names.METRICS, names.RUN, names.PREDICTIONS_NPZ)
    except NNClassError:  # It is half written. Opening it says so, where skipping it would not.
        return True


def runs_in(root: Path) -> list[str]:
    """Name the runs directly in a folder, and as `config/variant` those of its varied configs."""
    runs = []
    for path in between_writes(root, lambda: _visible_folders(root)):
        if is_run(path):
            runs.append(path.name)
        elif _has_any(path, names.VARIANTS):
            runs += [f"{path.name}/{variant}" for variant in runs_in(path)]
    return runs


def is_baseline_run(folder: Path) -> bool:
    """Whether this is one run's part of a baseline."""
    with suppress(NNClassError):
        if _has_any(folder, names.RUN, names.MODEL, names.PREDICTIONS_CSV):
            return False
        return _has_any(folder, names.CONFIG) and has_scores(folder)
    return False


def has_scores(folder: Path) -> bool:
    """Whether the folder has a metrics.json that nnclass wrote."""
    return "test_rows_hash" in _metrics_in(folder)


def holds_baseline(folder: Path) -> bool:
    """Whether any run in this folder is part of a baseline."""
    return any(is_baseline_run(folder / name) for name in runs_in(folder))


def refuse_baseline(root: Path, name: str) -> None:
    """Refuse to write the result `name` into `root`, if it would land in a stored baseline."""
    place = root / name
    is_default_baseline = root.name == "baseline" and holds_baseline(root)
    if is_default_baseline or _is_among_baseline_runs(place):
        raise NNClassError("this folder holds a baseline.", "Choose another --out.", root)
    if holds_baseline(place):
        problem = f"this folder holds a baseline, so no run can be called {name!r}."
        raise NNClassError(problem, "Give the run another name, or another --out.", place)


def _is_among_baseline_runs(place: Path) -> bool:
    if is_baseline_run(place):
        return True
    # Looking only beside origin.json spares reading every run, for each config of a batch.
    origins = place.parent.glob(f"*/{names.ORIGIN}")
    return any(is_baseline_run(origin.parent) for origin in origins)


def evaluation_in(folder: Path) -> Evaluated | None:
    """Return what `evaluate` scored into this folder, or None if it did not."""
    return _metrics_in(folder).get("evaluated")


def evaluated_folder(folder: Path, evaluated: Evaluated) -> Path:
    """Return the folder of the run whose model the evaluation in `folder` scored."""
    if "folder" in evaluated:
        return (folder.resolve() / evaluated["folder"]).resolve()
    # Format 2 has only the run's name, which a variant can share with other runs.
    root = folder.resolve().parent
    namesakes = [root / name for name in runs_in(root) if Path(name).name == evaluated["run"]]
    for namesake in namesakes:
        if _metrics_in(namesake).get("predictions_hash") == evaluated["predictions_hash"]:
            return namesake.resolve()
    if len(namesakes) == 1:
        return namesakes[0].resolve()
    return (root / evaluated["run"]).resolve()


def _has_any(folder: Path, *file_names: str) -> bool:
    return between_writes(folder, lambda: any((folder / name).exists() for name in file_names))


def _visible_folders(root: Path) -> list[Path]:
    if not root.is_dir():
        return []
    return sorted(path for path in root.iterdir() if path.is_dir() and path.name[0] != ".")


def content_of(path: Path) -> bytes | None:
    """Return a file's bytes between writes of its folder, or None if it is not there."""
    return between_writes(path.parent, lambda: _content_of(path))


def _content_of(path: Path) -> bytes | None:
    with suppress(FileNotFoundError):
        if path.is_file():
            return path.read_bytes()
    return None


def _metrics_in(folder: Path) -> dict[str, Any]:
    """Read metrics.json without checking it, since a damaged result is protected too."""
    with suppress(NNClassError, OSError, ValueError, TypeError):
        content = content_of(folder / names.METRICS)
        if content is not None:
            return dict(json.loads(content))
    return {}
