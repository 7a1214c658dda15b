"""Deciding whether an experiment must be fitted, only scored again, or left alone."""

import hashlib
import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

from nnclass.config.loading import Experiment, as_yaml
from nnclass.config.schema import Config
from nnclass.data.reading.statistical import catalog_of
from nnclass.errors import NNClassError
from nnclass.results import folder
from nnclass.results.format import ALWAYS_WRITTEN, REPORT, RUN, Fingerprints, is_picture
from nnclass.results.result import Result
from nnclass.version import code_fingerprint

if TYPE_CHECKING:
    from nnclass.workflows.preparation import SplitDataset

type DataHashes = dict[str, str | None]
# Those that make the digits.
_LIBRARIES = ("numpy", "scipy", "pyarrow", "numba", "statsmodels", "lightgbm")


@dataclass(frozen=True)
class RunPlan:
    """All that a worker needs to make one results folder's files."""

    experiment: Experiment
    destination: Path
    config_text: str
    plots: bool
    data_hashes: DataHashes
    fingerprints: Fingerprints
    up_to_date: bool = False
    in_batch: bool = False
    reusable: Mapping[str, bytes] = field(default_factory=dict)  # Of a fit with another rule.
    data: SplitDataset | None = None  # Where the worker cannot read it from a file.


def hash_data_files(config: Config) -> DataHashes:
    files = {f"{section}.{key}": path for (section, key), path in config.files.items()}
    catalogs = {f"{key} labels": catalog_of(path) for key, path in files.items()}
    return {key: hash_file(path) for key, path in (files | catalogs).items() if path}


def hash_settings(config: Config, data_hashes: DataHashes) -> tuple[str, str]:
    """Of all that decides the model, and of the decision rule."""
    tree = config.as_tree()
    for (section, key), path in config.files.items():
        tree[section][key] = path.name
    decision = tree.pop("decision", None)
    return _hash([tree, data_hashes]), _hash(decision)


@cache
def library_versions() -> dict[str, str]:
    return {name: version(name) for name in _LIBRARIES}


def plan_run(
    experiment: Experiment, root: Path, data_hashes: DataHashes, plots: bool, reuse: bool = True
) -> RunPlan:
    destination = (
        folder.folder_named(root, experiment.name, experiment.where()) / experiment.variant
    )
    folder.check_destination(destination, ALWAYS_WRITTEN)
    settings, decision = hash_settings(experiment.config, data_hashes)
    fit = _hash([code_fingerprint(), library_versions(), settings])
    text = as_yaml(experiment.config, destination.resolve())
    plan = RunPlan(
        experiment, destination, text, plots, data_hashes, {"fit": fit, "decision": decision}
    )
    if reuse:
        with suppress(NNClassError):  # A missing or damaged result is fitted afresh.
            return _with_earlier(plan, Result(destination))
    return plan


def _with_earlier(plan: RunPlan, earlier: Result) -> RunPlan:
    names, stored = earlier.run["files"], earlier.run["fingerprints"]
    if stored["fit"] != plan.fingerprints["fit"] or not all(map(earlier.has, names)):
        return plan
    if plan.plots and REPORT not in names:
        return plan
    earlier.verify()
    if stored == plan.fingerprints:
        return replace(plan, up_to_date=True)
    if "png" not in plan.experiment.config.figures:  # The page needs figures that are not stored.
        return plan
    kept = [name for name in (*names, RUN) if plan.plots or not is_picture(name)]
    return replace(plan, reusable={name: earlier.read(name) for name in kept})


def hash_file(path: Path) -> str | None:
    with suppress(OSError), path.open("rb") as file:  # Reading the data reports the cause.
        return hashlib.file_digest(file, "sha256").hexdigest()
    return None


def _hash(value: Any) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:16]
