"""`nnclass fit`."""

import hashlib
from collections.abc import Mapping
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

lazy import pandas as pd

from nnclass.config.loading import Experiment, Overrides, Variants, experiments_in, open_config
from nnclass.errors import NNClassError
from nnclass.host import muted_warnings
from nnclass.parallel import Workers
from nnclass.progress import Listener, Progress
lazy from nnclass.comparison.variants import VariedResult
lazy from nnclass.data.io.frames import as_frame
lazy from nnclass.run.execute import run
lazy from nnclass.run.many import run_plans, set_side_by_side
lazy from nnclass.run.plan import (
    hash_data_files,
    hash_settings,
    plan_run,
    refuse_other_results,
)
lazy from nnclass.run.prepare import prepare
lazy from nnclass.store.inputs import config_files
lazy from nnclass.store.read import Result
lazy from nnclass.store.write import publish

_VARIANTS_FOR_PROCESSES = 8  # Fewer do not repay the start of a process.


def fit(
    config: str | PathLike[str] | Mapping[str, Any],
    *,
    data: pd.DataFrame | None = None,
    out: str | PathLike[str] = "results",
    name: str | None = None,
    overrides: Overrides = (),
    jobs: int | None = None,
    plots: bool = True,
    on_progress: Listener | None = None,
) -> Result | VariedResult:
    """Fit a YAML file, or the same content as a dict, into `out/name`.

    `data` takes the place of `dataset.path`. With a dict or `data` and no `name`, the folder is
    named after the settings and the rows. If the result there differs from this config only in
    `decision`, its model is kept. A config with `vary` gives each variant's Result by name, and
    fits only those that have changed.
    """
    opened = open_config(config, overrides, name, has_frame=data is not None)
    named = name is not None or (data is None and not isinstance(config, Mapping))
    with muted_warnings():
        workers = Workers.local(jobs)
        progress = Progress.start(on_progress)
        return _fit(opened, config_files(config), named, data, Path(out), plots, workers, progress)


def _fit(
    opened: Experiment | Variants,
    configs: list[Path],
    named: bool,
    data: pd.DataFrame | None,
    root: Path,
    plots: bool,
    workers: Workers,
    progress: Progress,
) -> Result | VariedResult:
    frame = None if data is None else as_frame(data)
    inputs = []
    identity = hashlib.sha256()
    for experiment in experiments_in(opened):
        hashes = hash_data_files(experiment.config)
        split_data = None
        if frame is not None:
            split_data = prepare(experiment, frame)
            hashes["data"] = split_data.dataset.raw.content_hash()
        inputs.append((hashes, split_data))
        identity.update("".join(hash_settings(experiment.config, hashes)).encode())
    if not named:
        opened = opened.renamed(f"{opened.name}-{identity.hexdigest()[:10]}")
    refuse_other_results(root, opened.name)
    plans = {
        experiment.full_name: replace(
            plan_run(experiment, root, hashes, configs, plots), data=split_data
        )
        for experiment, (hashes, split_data) in zip(experiments_in(opened), inputs, strict=True)
    }
    if isinstance(opened, Experiment):
        plan = plans[opened.name]
        publish(plan.destination, files := run(plan, workers, progress), plan.inputs)
        return Result(plan.destination, files)
    statuses = run_plans(plans, workers, progress, in_turn=len(plans) < _VARIANTS_FOR_PROCESSES)
    errors = [status for status in statuses.values() if isinstance(status, NNClassError)]
    if len(errors) == len(plans):
        raise errors[0]
    return set_side_by_side(opened, root, statuses, plots)
