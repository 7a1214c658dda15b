"""Deciding whether an experiment must be fitted, only scored again, or left alone."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

from nnclass.config.loading import Experiment, as_yaml
from nnclass.config.schema import Config
from nnclass.data.io.statistical import catalog_of
from nnclass.errors import NNClassError
from nnclass.store import places, write
from nnclass.store.format import ALWAYS_WRITTEN, REPORT, RUN, Fingerprints, is_picture
from nnclass.store.inputs import Inputs, hash_file
from nnclass.store.places import runs_in
from nnclass.store.read import Result
from nnclass.version import code_fingerprint

if TYPE_CHECKING:
    from nnclass.run.prepare import SplitDataset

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
    inputs: Inputs
    up_to_date: bool = False
    in_batch: bool = False
    reusable: Mapping[str, bytes] = field(default_factory=dict)  # Of a fit with another rule.
    data: SplitDataset | None = None  # Where the worker cannot read it from a file.


def hash_data_files(config: Config) -> DataHashes:
    return {key: hash_file(path) for key, path in _data_files(config).items()}


def _data_files(config: Config) -> dict[str, Path]:
    files = {f"{section}.{key}": path for (section, key), path in config.files.items()}
    catalogs = {f"{key} labels": catalog_of(path) for key, path in files.items()}
    return {key: path for key, path in (files | catalogs).items() if path}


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
    experiment: Experiment,
    root: Path,
    data_hashes: DataHashes,
    configs: Sequence[Path],
    plots: bool,
    reuse: bool = True,
) -> RunPlan:
    """`configs` are the files that the experiment was read from."""
    place = write.folder_named(root, experiment.name, experiment.where())
    destination = place / experiment.variant
    inputs = {
        path.resolve(): data_hashes[key] for key, path in _data_files(experiment.config).items()
    }
    inputs |= {path: hash_file(path) for path in configs}
    write.check_destination(destination, ALWAYS_WRITTEN, inputs)
    if experiment.variant:  # The variants take the place of any single run there.
        write.check_destination(place, [], inputs)
    settings, decision = hash_settings(experiment.config, data_hashes)
    fit = _hash([code_fingerprint(), library_versions(), settings])
    text = as_yaml(experiment.config, destination.resolve())
    fingerprints: Fingerprints = {"fit": fit, "decision": decision}
    plan = RunPlan(experiment, destination, text, plots, data_hashes, fingerprints, inputs)
    if reuse:
        with suppress(NNClassError):  # A missing or damaged result is fitted afresh.
            return _with_earlier(plan, Result(destination))
    return plan


def refuse_other_results(root: Path, name: str) -> None:
    """A fit replaces only an earlier fit: never a baseline, nor what `evaluate` wrote."""
    places.refuse_baseline(root, name)
    place = root / name
    if any(places.evaluation_in(place / inner) for inner in ("", *runs_in(place))):
        problem = "this folder holds an evaluation, which a fit will not replace."
        raise NNClassError(problem, "Move it, rename the config, or choose another --out.", place)


def _with_earlier(plan: RunPlan, earlier: Result) -> RunPlan:
    names = earlier.run["files"]
    stored = earlier.run["fingerprints"]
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


def _hash(value: Any) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:16]
