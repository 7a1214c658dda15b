"""What a folder holds, so that one kind of result is never written over another."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from nnclass.errors import NNClassError
from nnclass.store import format as names
from nnclass.store.format import Evaluated
from nnclass.store.variants import runs_in


def is_baseline_run(folder: Path) -> bool:
    """Whether this is one run's part of a baseline."""
    if any((folder / name).exists() for name in (names.RUN, names.MODEL, names.PREDICTIONS_CSV)):
        return False
    return (folder / names.CONFIG).exists() and "test_rows_hash" in _metrics_in(folder)


def holds_baseline(folder: Path) -> bool:
    return any(is_baseline_run(folder / name) for name in runs_in(folder))


def refuse_baseline(root: Path, name: str) -> None:
    """Refuse to write the result `name` into `root`, if it would land in a stored baseline."""
    place = root / name
    if (root.name == "baseline" and holds_baseline(root)) or _is_stored_beside(place):
        raise NNClassError("this folder holds a baseline.", "Choose another --out.", root)
    if holds_baseline(place):
        problem = f"this folder holds a baseline, so no run can be called {name!r}."
        raise NNClassError(problem, "Give the run another name, or another --out.", place)


def _is_stored_beside(place: Path) -> bool:
    """Without reading every run of a large root, for each config of a batch."""
    origins = place.parent.glob(f"*/{names.ORIGIN}")
    return is_baseline_run(place) or any(is_baseline_run(path.parent) for path in origins)


def evaluation_in(folder: Path) -> Evaluated | None:
    """What `evaluate` scored into this folder, if it did."""
    return _metrics_in(folder).get("evaluated")


def evaluated_folder(folder: Path, evaluated: Evaluated) -> Path:
    """Where the run is whose model the evaluation in `folder` scored."""
    if "folder" in evaluated:
        return (folder.resolve() / evaluated["folder"]).resolve()
    # Format 2 has only the run's name, which a variant can share with other runs.
    root = folder.resolve().parent
    namesakes = [root / name for name in runs_in(root) if Path(name).name == evaluated["run"]]
    for namesake in namesakes:
        if _metrics_in(namesake).get("predictions_hash") == evaluated["predictions_hash"]:
            return namesake.resolve()
    return (namesakes[0] if len(namesakes) == 1 else root / evaluated["run"]).resolve()


def _metrics_in(folder: Path) -> dict[str, Any]:
    """Unchecked, since a damaged result is protected too."""
    with suppress(OSError, ValueError, TypeError):
        return dict(json.loads((folder / names.METRICS).read_bytes()))
    return {}
