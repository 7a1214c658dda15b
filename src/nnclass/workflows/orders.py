"""Deciding whether an experiment must be fitted, only scored again, or left alone."""

import hashlib
import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from nnclass.config.loading import Experiment
from nnclass.errors import NNClassError
from nnclass.results import folder
from nnclass.results.result import Result
from nnclass.version import __version__

if TYPE_CHECKING:
    from nnclass.workflows.preparation import Prepared

_ALWAYS_WRITTEN = ["metrics.json", "predictions.csv", "config.yaml", "run.json", "model/model.json"]


@dataclass(frozen=True)
class Order:
    """All that a worker needs to make one results folder's files."""

    experiment: Experiment
    destination: Path
    config_folder: Path  # The destination as an absolute path on the machine that writes it.
    plots: bool
    data_hashes: dict[str, str | None]
    fingerprints: dict[str, str]
    up_to_date: bool = False
    reusable: Mapping[str, bytes] = field(
        default_factory=dict
    )  # Of a fit that differs in rule alone.
    prepared: "Prepared | None" = None  # For a worker that cannot see our disk.


def place_order(experiment: Experiment, root: Path, plots: bool, reuse: bool = True) -> Order:
    destination = root / experiment.name
    if experiment.name in ("", ".", "..") or destination.parent != root:
        problem = f"{experiment.name!r} cannot name a results folder."
        raise NNClassError(problem, "Use a plain file name.", experiment.where())
    folder.check_destination(destination, _ALWAYS_WRITTEN)
    tree, hashes = experiment.config.as_tree(), {}
    for (section, key), path in experiment.config.files.items():
        hashes[f"{section}.{key}"] = _hash_file(path)
        tree[section][key] = path.name
    decision = tree.pop("decision", None)
    fingerprints = {"fit": _hash([__version__, tree, hashes]), "decision": _hash(decision)}
    order = Order(experiment, destination, destination.resolve(), plots, hashes, fingerprints)
    if reuse:
        with suppress(NNClassError):  # A missing or damaged result is fitted afresh.
            return _with_earlier(order, Result(destination))
    return order


def _with_earlier(order: Order, earlier: Result) -> Order:
    names, stored = earlier.run["files"], earlier.run["fingerprints"]
    if stored["fit"] != order.fingerprints["fit"] or not all(map(earlier.has, names)):
        return order
    if order.plots and "report.html" not in names:
        return order
    earlier.verify()
    if stored == order.fingerprints:
        return replace(order, up_to_date=True)
    pictures = ("figures/", "report.html")
    kept = [name for name in (*names, "run.json") if order.plots or not name.startswith(pictures)]
    return replace(order, reusable={name: earlier.read(name) for name in kept})


def _hash_file(path: Path) -> str | None:
    with suppress(OSError), path.open("rb") as file:  # Reading the data reports the cause.
        return hashlib.file_digest(file, "sha256").hexdigest()
    return None


def _hash(value: Any) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:16]
